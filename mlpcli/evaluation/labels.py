"""The target and weight cells of a table whose model already has its classes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.formatting import format_names
from mlpcli.common.limits import MAX_CLASSES
from mlpcli.nn import Array
from mlpcli.tables.categories import UNKNOWN, CategoryLookup
from mlpcli.tables.loading import is_missing_label
from mlpcli.tables.table import Table

if TYPE_CHECKING:
    import polars as pl


class LabelEncoder:
    """Maps labels to class indices. A label that is none of `classes` gets the next free index."""

    def __init__(self, classes: Sequence[str], table_name: str) -> None:
        self.classes, self.table_name = classes, table_name
        self.unknown_labels: dict[str, int] = {}
        self._lookup = CategoryLookup(classes)

    def encode(self, labels: pl.Series) -> tuple[Array, Array]:
        """Return the class indices [rows], and a mask [rows] of the labels that are not missing."""
        y_true = self._lookup.get_codes(labels).astype(np.intp)
        is_present = y_true != UNKNOWN
        if len(rows := np.flatnonzero(~is_present)):
            others = labels.gather(rows).str.strip_chars().fill_null("")
            is_present[rows] = is_label = ~is_missing_label(others)
            for row, label in zip(rows[is_label], others.filter(is_label), strict=True):
                y_true[row] = self.unknown_labels.setdefault(label, len(self.classes) + len(self.unknown_labels))
                if len(self.unknown_labels) > MAX_CLASSES:
                    raise self.create_mismatch_error()
        return y_true, is_present

    def create_mismatch_error(self) -> MlpError:
        return MlpError(
            "the target does not hold the model's classes",
            location=self.table_name,
            expected=format_names(self.classes),
            found=format_names(list(self.unknown_labels), 6),
            hint=t"check {Option('target')}; a spec names its classes with `classes`",
        )


def check_weights(weights: Array, table: Table, column_index: int, lines: Array) -> None:
    """Raise an error at the first of `weights` [rows] that is negative or missing."""
    if not (is_valid := weights >= 0).all():
        row = int(is_valid.argmin())
        raise MlpError(
            "the weight is missing" if np.isnan(weights[row]) else "the weight is negative",
            location=table.format_location(lines[row], column_index),
            expected="a number, 0 or more",
            found="" if np.isnan(weights[row]) else f"{weights[row]:g}",
        )
