"""A table to a `Dataset`."""

from collections.abc import Mapping, Sequence
from copy import replace
from dataclasses import dataclass
from typing import get_args

import numpy as np

from mlpcli.common.diagnostics import MlpError, Option, Reporter, create_notice
from mlpcli.common.formatting import format_count, format_names, quote_value
from mlpcli.evaluation.labels import check_weights
from mlpcli.model.heads import Task
from mlpcli.nn import Array
from mlpcli.spec.schema import Spec
from mlpcli.spec.training import TrainingSpec
from mlpcli.tables.cell_formats import TextFormat
from mlpcli.tables.columns import find_columns, find_listed_columns
from mlpcli.tables.loading import Column, load_columns
from mlpcli.tables.table import Table
from mlpcli.training.dataset.codes import compute_group_codes
from mlpcli.training.dataset.column_names import is_id_name, is_person_name
from mlpcli.training.dataset.dataset import Dataset
from mlpcli.training.dataset.input_selection import report_uncertain_identifiers, select_inputs
from mlpcli.training.dataset.targets import (
    Targets,
    check_positive_targets,
    create_class_targets,
    create_numeric_targets,
    find_labeled_rows,
    get_spec_task,
    infer_task,
)
from mlpcli.training.dataset.time_order import find_time_column, is_time_candidate


@dataclass(frozen=True)
class DatasetOptions:
    settings: TrainingSpec
    """The spec's `training` section, with the caller's options applied"""
    spec: Spec | None = None
    task: Task | None = None
    drop: Sequence[str] = ()
    columns: Sequence[str] = ()
    """The inputs, in place of those that the spec names"""

    def __post_init__(self) -> None:
        if self.task not in (None, *get_args(Task.__value__)):
            raise MlpError("unknown task", expected="classification or regression", found=quote_value(str(self.task)))
        if not self.settings.targets:
            hint = t"use {Option('target')}, or `training: {{target: COLUMN}}` in the spec"
            raise MlpError("the target is not named", hint=hint)
        if self.settings.split and self.settings.time:
            raise MlpError(t"{Option('split', 'random')} contradicts {Option('time')}", hint="omit one of them")
        if self.settings.split and self.settings.group:
            raise MlpError(t"{Option('split', 'random')} contradicts {Option('group')}", hint="omit one of them")

    @property
    def expected_names(self) -> list[str]:
        """The names that the table's header must hold."""
        return [*self.settings.targets, *self.input_names]

    @property
    def input_names(self) -> Sequence[str]:
        return self.columns or (self.spec.inputs if self.spec and isinstance(self.spec.inputs, list) else ())


class _ColumnRoles:
    """The indices of the columns that `options` name."""

    def __init__(self, table: Table, options: DatasetOptions) -> None:
        settings, inputs = options.settings, options.input_names
        self.targets = list(dict.fromkeys(find_listed_columns(table, settings.targets)))
        self.categorical = find_listed_columns(table, settings.categorical or ())
        self.text = find_listed_columns(table, settings.text or ())
        self.group, self.time, self.weight = (
            find_columns(table, [name] if name else []) for name in (settings.group, settings.time, settings.weight)
        )
        if shared := set(self.targets).intersection(self.group + self.time + self.weight + self.text):
            raise MlpError(f"the target {quote_value(table.columns[shared.pop()])} cannot have a second role")
        dropped = find_listed_columns(table, options.drop)
        self.required = {*self.categorical, *self.text, *self.time}
        if inputs:
            self.candidates = _find_named_inputs(
                table, inputs, self.targets, dropped, self.group + self.time + self.weight
            )
            self.required.update(self.candidates)
        else:
            excluded = {*dropped, *self.targets, *self.weight, *set(self.group).difference(self.categorical)}
            self.candidates = [index for index in range(len(table.columns)) if index not in excluded]
        used = {*self.candidates, *self.targets, *self.weight, *self.time, *self.group}
        # An identifier that is not an input still groups the rows.
        self.unused_identifiers = [
            index
            for index, name in enumerate(table.columns)
            if index not in used and (is_id_name(name) or is_person_name(name)) and not _has_explicit_split(settings)
        ]
        self.loaded = sorted(used.union(self.unused_identifiers))


def load_dataset(table: Table, options: DatasetOptions, worker_count: int, report: Reporter) -> Dataset:
    """Read `table`, and decide the task, the inputs, and the columns that define groups and time."""
    roles, spec = _ColumnRoles(table, options), options.spec
    task = _get_declared_task(options, roles)
    as_text = {*roles.categorical, *roles.text, *roles.unused_identifiers, *set(roles.group) - set(roles.candidates)}
    as_text.update(roles.targets if task == "classification" else ())
    columns, lines = load_columns(
        table, roles.loaded, as_text=as_text, targets=roles.targets, worker_count=worker_count
    )
    for diagnostic in table.diagnostics:
        report(diagnostic)

    is_labeled = find_labeled_rows([columns[index] for index in roles.targets])
    if not is_labeled.any():
        raise MlpError("the target is missing in every row", location=table.name)
    if not is_labeled.all():
        report(create_notice(f"left out {format_count(int((~is_labeled).sum()), 'row')} with no target"))
    for index in roles.weight:
        weights = _get_numbers(table, columns[index], "a weight")[is_labeled]
        check_weights(weights, table, index, lines[is_labeled])
        is_labeled[is_labeled] = weights > 0
    if is_labeled.sum() < 2:
        with_weight = " and a weight above 0" if roles.weight else ""
        raise MlpError(f"training needs at least two rows with a target{with_weight}", location=table.name)

    features = {index: column for index, column in columns.items() if index not in roles.targets + roles.weight}
    expected_count = spec.inputs if spec and isinstance(spec.inputs, int) else None
    settings = replace(options.settings, text=[table.columns[index] for index in roles.text] or None)
    selection = select_inputs(table, features, roles.candidates, roles.required, expected_count, settings, report)
    if not is_labeled.all():
        rows = np.flatnonzero(is_labeled)
        columns, lines = {index: column.take(rows) for index, column in columns.items()}, lines[rows]
    inputs = tuple(columns[index] for index in selection.inputs)
    find_columns(table, [column.name for column in inputs])  # the model must be able to find them by name
    targets = _create_targets(table, columns, lines, roles.targets, task, options, report)

    group, time = (columns[indices[0]] if indices else None for indices in (roles.group, roles.time))
    if not _has_explicit_split(settings):
        identifiers = [columns[index] for index in selection.identifiers]
        # Holding out the coarsest identifier, such as the customer, also holds out finer ones, such as the order.
        group = min(identifiers, key=lambda column: compute_group_codes(column).max(), default=None)
        time = find_time_column(inputs, identifiers)
        if not group:
            report_uncertain_identifiers([table.columns[index] for index in selection.uncertain], report)
        if not time:
            _report_unordered_dates(inputs, report)
    if time:
        _get_numbers(table, time, "the time")
    declared = [
        column.name for index, column in columns.items() if index in roles.categorical and index in selection.inputs
    ]
    settings = replace(
        settings,
        target=list(targets.names) if len(targets.names) > 1 else targets.names[0],
        categorical=sorted({*declared, *(column.name for column in inputs if column.is_declared_categorical)}) or None,
        group=group.name if group else None,
        time=time.name if time else None,
        weight=table.columns[roles.weight[0]] if roles.weight else None,
    )
    row_weights = np.asarray(columns[roles.weight[0]].values) if roles.weight else None
    return Dataset(inputs, targets, settings, row_weights, compute_group_codes(group) if group else None, time)


def _has_explicit_split(settings: TrainingSpec) -> bool:
    return bool(settings.split or settings.group or settings.time)


def _find_named_inputs(
    table: Table, names: Sequence[str], targets: list[int], dropped: list[int], others: list[int]
) -> list[int]:
    named = list(dict.fromkeys(find_listed_columns(table, names)))
    if leaked := [table.columns[index] for index in named if index in targets]:
        message = f"the target {format_names(leaked)} is also one of the named inputs"
        raise MlpError(message, hint=t"remove it from `inputs` or {Option('columns')}")
    used = {*named, *dropped, *targets, *others}
    if unused := [name for index, name in enumerate(table.columns) if index not in used]:
        table.diagnostics.append(create_notice(f"not among the named inputs: {format_names(unused)}"))
    if not (kept := [index for index in named if index not in dropped]):
        raise MlpError(t"{Option('drop')} leaves none of the named inputs")
    return kept


def _get_declared_task(options: DatasetOptions, roles: _ColumnRoles) -> Task | None:
    """Return the task that the spec or the options imply, before any cell is read."""
    task = get_spec_task(options.spec, options.task, len(roles.targets)) if options.spec else options.task
    if task is None and set(roles.categorical).intersection(roles.targets):
        task = "classification"
    if task == "classification" and len(roles.targets) > 1:
        raise MlpError("classification takes one target", hint="train a model for each")
    if task == "classification" and options.settings.log_target:
        hint = t"omit it, or use {Option('task', 'regression')}"
        raise MlpError(t"{Option('log_target')} is for regression", hint=hint)
    return task or ("regression" if options.settings.log_target else None)


def _create_targets(
    table: Table,
    columns: Mapping[int, Column],
    lines: Array,
    indices: list[int],
    task: Task | None,
    options: DatasetOptions,
    report: Reporter,
) -> Targets:
    target_columns = [columns[index] for index in indices]
    if (task or infer_task(target_columns)) == "regression":
        targets, is_logarithmic = create_numeric_targets(target_columns, table), options.settings.log_target
        if is_logarithmic:
            check_positive_targets(targets.values, table, indices, lines)
        report(create_notice(f"regression on {'the logarithm of ' * is_logarithmic}{format_names(targets.names)}"))
        return targets
    (column,) = target_columns
    targets = create_class_targets(column, options.spec.classes if options.spec else None, table, indices[0], lines)
    classes = f"{len(targets.classes)} classes, {format_names(targets.classes, 6)}"
    report(create_notice(f"classification: {quote_value(column.name)} has {classes}"))
    if task is None and not isinstance(column.format, TextFormat) and len(targets.classes) > 2:
        report(create_notice(t"if those are amounts and not labels, use {Option('task', 'regression')}"))
    return targets


def _get_numbers(table: Table, column: Column, role: str) -> Array:
    if not isinstance(column.values, np.ndarray):
        location = f"{table.name}, column {quote_value(column.name)}"
        raise MlpError(f"{role} cannot be text", location=location, found=format_names(column.values.head(3).to_list()))
    return column.values


def _report_unordered_dates(inputs: Sequence[Column], report: Reporter) -> None:
    if column := next(filter(is_time_candidate, inputs), None):
        report(
            create_notice(
                t"{quote_value(column.name)} does not order the rows; to score the model on later rows, "
                t"use {Option('time', column.name)}"
            )
        )
