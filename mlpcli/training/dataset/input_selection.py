"""Which columns are inputs, and which identify groups."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mlpcli.common.diagnostics import Message, MlpError, Option, Reporter, create_notice
from mlpcli.common.formatting import format_names, quote_value
from mlpcli.encoders.registry import select_encoder_type
from mlpcli.spec.training import TrainingSpec
from mlpcli.tables.columns import create_column_count_error, find_index_columns
from mlpcli.tables.loading import Column
from mlpcli.tables.table import Table
from mlpcli.training.dataset.identifiers import classify_identifier

_HINTS: dict[str, Message] = {
    "an identifier": t"; {Option('categorical')} makes one an input",
    "text that is nearly unique": t"; {Option('text')} learns from the words of one",
}


class InputSelection(NamedTuple):
    inputs: list[int]
    identifiers: list[int]
    """Columns whose values each identify several rows"""
    uncertain: list[int]
    """Inputs that could be such identifiers"""


def select_inputs(
    table: Table,
    columns: Mapping[int, Column],
    candidates: Sequence[int],
    required: Collection[int],
    expected_count: int | None,
    settings: TrainingSpec,
    report: Reporter,
) -> InputSelection:
    """Choose the inputs among `candidates`, and report the others. Every index of `required` is chosen.

    `columns` may hold further columns, which are only checked for identifiers. `expected_count` is a spec's `inputs`.
    """
    types = {index: select_encoder_type(column, settings) for index, column in columns.items() if index not in required}
    kinds = {index: classify_identifier(columns[index]) for index in types if types[index].may_be_identifier}
    reasons: dict[int, str | None] = {}
    for index in set(candidates).difference(required):
        column, kind = columns[index], kinds.get(index)
        reasons[index] = (
            (None if kind == "uncertain" else kind)
            or (None if expected_count else _get_constant_reason(column))
            or types[index].get_exclusion_reason(column)
        )
    reasons |= {index: "an index" for index in find_index_columns(table) if index in reasons}

    chosen = [index for index in candidates if not reasons.get(index)]
    if not chosen:  # in a table of x and y, x = 1, 2, 3... is all there is to learn from
        chosen = [index for index in candidates if reasons[index] == "a row counter"]
    excluded = sorted(set(candidates).difference(chosen))
    for reason in sorted({reasons[index] or "" for index in excluded}):
        names = format_names([table.columns[index] for index in excluded if reasons[index] == reason])
        report(create_notice(t"left out as {reason}: {names}{_HINTS.get(reason, '')}"))
    if expected_count and len(chosen) != expected_count:
        hint = t"name the columns in `inputs`, remove that key to use them all, or use {Option('drop')}"
        raise create_column_count_error(table, expected_count, chosen, hint)
    if not chosen:
        hint = t"name columns with {Option('categorical')} or {Option('text')}"
        raise MlpError("no column is left to learn from", location=table.name, hint=hint)
    identifiers = [index for index, kind in kinds.items() if kind == "an identifier"]
    return InputSelection(chosen, identifiers, [index for index in chosen if kinds.get(index) == "uncertain"])


def report_uncertain_identifiers(names: Sequence[str], report: Reporter) -> None:
    """Say that the columns `names` were read as inputs, and how to read them as groups."""
    for name in names[:3]:
        report(
            create_notice(
                t"each value of {quote_value(name)} occurs in only a few rows, and it is used as an input; if it "
                t"identifies people or things that new rows will not share, use {Option('group', name)}"
            )
        )


def _get_constant_reason(column: Column) -> str | None:
    if not isinstance(values := column.values, np.ndarray):
        return None if (values != values[0]).any() else "constant" if values[0] else "empty"
    return "empty" if np.isnan(values).all() else "constant" if values.min() == values.max() else None
