"""Columns of categories, one-hot encoded."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpcli.common.formatting import format_count, format_names
from mlpcli.encoders.base import ColumnEncoder, FitContext, FittedColumn, InputIssue
from mlpcli.encoders.category_patterns import add_lookup_nodes
from mlpcli.encoders.features import CategoryFeature, Feature
from mlpcli.nn import Array
from mlpcli.spec.training import TrainingSpec
from mlpcli.tables.categories import UNKNOWN, CategoryLookup, count_categories
from mlpcli.tables.cell_formats import TextFormat

if TYPE_CHECKING:
    from mlpcli.tables.loading import Column

_MAX_CATEGORIES = 500
_MIN_COUNT_BY_ROW_COUNT = {1_000: 5, 200: 3, 40: 2, 0: 1}
_MIN_COUNT_IF_DECLARED = 2
_MAX_UNIQUE_FRACTION = 0.7
_MIN_CELLS_FOR_UNIQUENESS = 10


class CategoricalEncoder(ColumnEncoder, frozen=True, kw_only=True, tag="categorical"):
    """The compact value is the category's index. Rare categories are pooled, and their text is not stored."""

    categories: tuple[str, ...]
    """Most frequent first; the empty string stands for a missing cell"""
    has_pool: bool = False
    """Whether every other category has the code `len(categories)`. Otherwise it is encoded as the average category."""

    @classmethod
    def accepts(cls, column: Column, settings: TrainingSpec) -> bool:
        return isinstance(column.format, TextFormat)

    @classmethod
    def get_exclusion_reason(cls, column: Column) -> str | None:
        cells: Any = column.values
        present = cells.filter(cells != "")
        is_unique = len(present) >= _MIN_CELLS_FOR_UNIQUENESS and present.n_unique() > _MAX_UNIQUE_FRACTION * len(
            present
        )
        return "text that is nearly unique" if is_unique else None

    @classmethod
    def fit(cls, column: Column, context: FitContext) -> FittedColumn:
        row_count, cells = len(context.rows), column.take(context.rows).values
        min_count = next(count for rows, count in _MIN_COUNT_BY_ROW_COUNT.items() if row_count >= rows)
        if column.name in (context.settings.categorical or ()):
            min_count = min(min_count, _MIN_COUNT_IF_DECLARED)
        counts = {
            category: count
            for rank, (category, count) in enumerate(count_categories(cells).items())  # type: ignore[arg-type]
            if (count >= min_count and rank < _MAX_CATEGORIES) or not category
        }
        pooled_count = row_count - sum(counts.values())
        frequencies = [count / row_count for count in (*counts.values(), pooled_count)]
        encoder = cls(
            name=column.name,
            features=tuple(CategoryFeature(code, frequency) for code, frequency in enumerate(frequencies) if frequency),
            format=column.format,
            distribution=tuple(frequencies),
            categories=tuple(counts),
            has_pool=pooled_count > 0,
        )
        return FittedColumn(encoder)

    @property
    def width(self) -> int:
        return 1

    @property
    def has_missing(self) -> bool:
        return "" in self.categories

    @property
    def unknown_fraction(self) -> float:
        return self.distribution[-1] if self.has_pool else 0.0

    @cached_property
    def lookup(self) -> CategoryLookup:
        return CategoryLookup(self.categories)

    def transform(self, values: Any, out: Array) -> list[InputIssue]:
        out[0] = codes = self.lookup.get_codes(values)
        is_unknown = codes == UNKNOWN
        if self.has_missing:
            is_missing = codes == self.lookup.codes[""]
        elif is_unknown.any():
            is_missing = (values.str.strip_chars().fill_null("") == "").to_numpy()
        else:
            return []
        is_unknown &= ~is_missing
        if self.has_pool:
            out[0, is_unknown] = len(self.categories)
        return [InputIssue("missing", is_missing), InputIssue("unknown", is_unknown)]

    def transform_cell(self, value: object) -> Sequence[float] | None:
        code = self.lookup.codes.get(str(value)) if type(value) in (str, int, bool) and value != "" else None
        return None if code is None else (code,)

    def count_bins(self, values: Any) -> Array:
        codes = self.lookup.get_codes(values)
        return np.bincount(np.where(codes == UNKNOWN, len(self.categories), codes), minlength=len(self.categories) + 1)

    def sample_compact(self, fractions: Array) -> Array:
        cumulative = np.cumsum(self.distribution)
        return cumulative.searchsorted(fractions * cumulative[-1]).astype(np.float32)[None]

    def to_onnx(self, graph: Any) -> str:
        default_code = len(self.categories) if self.has_pool else UNKNOWN
        return graph.cast(add_lookup_nodes(graph, self.name, self.lookup, default_code), np.float32)

    def describe(self) -> str:
        categories = format_count(len(self.categories) - self.has_missing, "category", "categories")
        return ", ".join([categories, *["rare ones pooled"] * self.has_pool, *["some missing"] * self.has_missing])

    def describe_domain(self) -> str:
        return format_names([category for category in self.categories if category])

    def describe_feature(self, feature: Feature) -> str:
        assert isinstance(feature, CategoryFeature)
        if feature.code == len(self.categories):
            return f"{self.name}:rare"
        return (
            f"{self.name}={self.categories[feature.code]}" if self.categories[feature.code] else f"{self.name}:missing"
        )
