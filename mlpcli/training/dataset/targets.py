"""The task, and the target columns as class indices or numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.formatting import format_names, quote_value
from mlpcli.common.limits import MAX_CLASSES
from mlpcli.model.heads import Task
from mlpcli.nn import Array
from mlpcli.nn.activations import get_activation
from mlpcli.spec.schema import Spec
from mlpcli.tables.categories import UNKNOWN, CategoryLookup, count_categories
from mlpcli.tables.cell_formats import NumberFormat, TextFormat
from mlpcli.tables.loading import Column
from mlpcli.tables.table import LabelType, Table

_MAX_INFERRED_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Targets:
    names: tuple[str, ...]
    values: Array
    """Class indices [rows], or numbers [rows, targets]"""
    classes: tuple[str, ...] = ()
    label_type: LabelType = "text"
    formats: tuple[NumberFormat, ...] = ()


def get_spec_task(spec: Spec, requested: Task | None, target_count: int) -> Task:
    """Return the task that the last layer of `spec` implies. Sigmoid units also suit regression, if `requested`."""
    last = spec.layers[-1]
    activation = get_activation(last.activation)
    if activation.is_row_wise or spec.classes:
        task: Task = "classification"
    elif activation.to_probabilities:
        task = requested or ("classification" if target_count == 1 else "regression")
    else:
        task = "regression"
    if requested not in (None, task):
        hint = "end the spec with softmax for classification, or linear for regression"
        raise MlpError(t"{Option('task', requested)} does not suit a last layer of {activation}", hint=hint)
    if task == "regression" and last.size != target_count:
        raise MlpError(
            "the last layer has the wrong size",
            expected=f"size {target_count}: a unit for each target",
            found=str(last.size),
            hint="for classes, end the spec with `activation: softmax`",
        )
    return task


def infer_task(columns: Sequence[Column]) -> Task:
    """Text means classification, and so do a few plain integers that recur."""
    if len(columns) > 1:
        return "regression"
    if isinstance(columns[0].format, TextFormat):
        return "classification"
    values = np.asarray(columns[0].values)
    present = values[~np.isnan(values)]
    distinct = np.unique(present)
    is_few = len(distinct) <= min(_MAX_INFERRED_CLASSES, max(2, len(present) / 2))
    is_plain = isinstance(columns[0].format, NumberFormat) and not columns[0].format.unit
    return "classification" if is_few and is_plain and (distinct % 1 == 0).all() else "regression"


def find_labeled_rows(columns: Sequence[Column]) -> Array:
    """Return a mask [rows] of the rows that have a value in each of the target `columns`."""
    return np.logical_and.reduce(
        [
            ~np.isnan(values) if isinstance(values := one.values, np.ndarray) else (values != "").to_numpy()
            for one in columns
        ]
    )


def create_class_targets(
    column: Column, named: Sequence[str] | None, table: Table, index: int, lines: Array
) -> Targets:
    """Encode `column`, the table's column `index`, with the classes `named` by a spec or else those that it holds."""
    labels: Any = column.values if isinstance(column.format, TextFormat) else column.text
    location, found = f"{table.name}, column {quote_value(column.name)}", list(count_categories(labels))
    if len(found) < 2:
        raise MlpError(
            "there is nothing to learn: the target has one class", location=location, found=format_names(found)
        )
    if len(found) > min(MAX_CLASSES, max(_MAX_INFERRED_CLASSES, len(labels) / 2)):
        raise MlpError(
            f"{len(found):,} classes in {len(labels):,} rows are too many to learn",
            location=location,
            found=format_names(found, 5),
            hint=t"if these are numbers, use {Option('task', 'regression')}, with no units in the cells",
        )
    number_format = column.format if isinstance(column.format, NumberFormat) else NumberFormat()
    numbers = {label: number_format.parse_cell(label) for label in found}
    is_numeric = all(number is not None and not np.isnan(number) for number in numbers.values())
    classes = named or sorted(found, key=lambda label: (numbers[label] if is_numeric else 0, label))
    codes = CategoryLookup(classes).get_codes(labels)
    if (is_unknown := codes == UNKNOWN).any():
        row = int(is_unknown.argmax())
        raise MlpError(
            "not one of the spec's classes",
            location=table.format_location(lines[row], index),
            expected=format_names(classes),
            found=quote_value(labels[row]),
        )
    return Targets((column.name,), codes.astype(np.intp), tuple(classes), column.label_type)


def create_numeric_targets(columns: Sequence[Column], table: Table) -> Targets:
    """Stack the target `columns` for regression."""
    formats = []
    for column in columns:
        if not isinstance(column.format, NumberFormat):
            raise MlpError(
                f"regression needs numbers, but this target holds {column.format.describe()}",
                location=f"{table.name}, column {quote_value(column.name)}",
                hint=t"for classes use one target and {Option('task', 'classification')}, or a softmax layer",
            )
        formats.append(column.format)
    values = np.stack([np.asarray(column.values) for column in columns], axis=1)
    return Targets(tuple(column.name for column in columns), values, formats=tuple(formats))


def check_positive_targets(values: Array, table: Table, indices: Sequence[int], lines: Array) -> None:
    """Raise an error at the first of `values` [rows, targets] that has no logarithm."""
    for row, column in np.argwhere(values <= 0)[:1].tolist():
        raise MlpError(
            t"{Option('log_target')} needs targets above 0",
            location=table.format_location(lines[row], indices[column]),
            found=f"{values[row, column]:g}",
            hint=t"omit {Option('log_target')}",
        )
