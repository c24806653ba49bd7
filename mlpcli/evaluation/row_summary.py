"""One explained row as people read it: its largest contributions, with the cells that they belong to."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlpcli.encoders.base import Values
from mlpcli.evaluation.explanations import Explainer, Explanations

_MAX_CELL_LENGTH = 60


class Term(NamedTuple):
    label: str
    contribution: float


class RowSummary(NamedTuple):
    output_name: str
    output: float
    base: float
    terms: list[Term]
    """The largest first. With `base` they sum to `output`, since the last may stand for all other columns."""

    def format_value(self, value: float, sign: str = "") -> str:
        """Format one of the row's numbers, with the same decimals as the others. `sign` is "+" or empty."""
        return format_beside(value, max(abs(term.contribution) for term in self.terms), sign)


def format_beside(value: float, largest: float, sign: str = "") -> str:
    """Format `value` with the decimals that give `largest` three significant digits, so that a column lines up."""
    if not 1e-6 < abs(largest) < 1e15:
        return f"{value:{sign}z.4g}"
    return f"{value:{sign}z,.{max(0, 2 - math.floor(math.log10(abs(largest))))}f}"


def summarize_row(
    explainer: Explainer, explanations: Explanations, values: Sequence[Values], row: int, max_term_count: int
) -> RowSummary:
    """Summarize the row with index `row` of `explanations`, whose cells are in `values`, one series per column."""
    contributions = explanations.contributions[row]
    order = np.argsort(-np.abs(contributions), kind="stable").tolist()
    listed = order if len(order) <= max_term_count else order[: max_term_count - 1]
    terms = []
    for index in listed:
        column = explainer.columns[index]
        cell = column.format_value(values[index][row]).strip()
        cell = cell if len(cell) <= _MAX_CELL_LENGTH else f"{cell[:_MAX_CELL_LENGTH]}..."
        terms.append(Term(f"{column.name} = {cell}" if cell else f"{column.name} is missing", contributions[index]))
    if others := order[len(listed) :]:
        terms.append(Term(f"{len(others):,} other columns", contributions[others].sum()))
    name = explainer.get_output_name(explanations.output_indices[row])
    return RowSummary(name, float(explanations.outputs[row]), float(explanations.base[row]), terms)
