"""The contract of a column encoder. Training, inference, `inspect`, the model file and ONNX all go through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from msgspec import Struct

from mlpcli.encoders.features import AnyFeature, Feature
from mlpcli.nn import Array
from mlpcli.spec.training import TrainingSpec
from mlpcli.tables.cell_formats import CellFormat

if TYPE_CHECKING:
    import polars as pl

    from mlpcli.tables.loading import Column

type Values = Array | pl.Series
"""The cells of one column: float64 with NaN for missing, or text"""


@dataclass(frozen=True)
class FitContext:
    """What an encoder may use besides its own column. Every array has an entry for each row of that column."""

    settings: TrainingSpec
    rows: Array
    """Indices of the rows from which to compute statistics that do not read the target"""
    fold_rows: Sequence[Array]
    """For each fold, its training rows. Whatever reads `targets` uses only these, and tags its features by fold."""
    targets: Array
    """Class indices [rows], or standardized values [rows, targets]"""
    class_count: int
    """0 for regression"""
    weights: Array | None
    groups: Array | None
    """Rows with the same integer must stay on the same side of any inner split"""
    seed: int
    horizon: float = 0.0
    """With a split by time, how far beyond its training rows the model was validated"""
    deadline: float | None = None
    """By `time.monotonic`, when all of training must have ended"""
    fitted_columns: Sequence[tuple[ColumnEncoder, Column]] = ()
    """For a type with `is_fitted_last`, the columns of the other types, with their encoders"""


class FittedColumn(NamedTuple):
    encoder: ColumnEncoder
    cross_fitted: Array | None = None
    """Compact values [width, rows] to train on in place of those of `transform`, as in target encoding"""


class InputIssue(NamedTuple):
    """Cells that were encoded, but that the user should know about."""

    kind: Literal["missing", "unknown", "out_of_range"]
    mask: Array


class ColumnEncoder(Struct, frozen=True, omit_defaults=True, kw_only=True, dict=True):
    """A fitted encoder. Its fields are its stored form."""

    name: str
    features: tuple[AnyFeature, ...]
    format: CellFormat
    distribution: tuple[float, ...] = ()
    """The fraction of training rows in each bin of `count_bins`; empty if unknown"""

    onnx_dtype: ClassVar[type] = object
    may_be_identifier: ClassVar[bool] = True
    """Whether a column that this type accepts could instead identify rows or groups"""
    is_fitted_last: ClassVar[bool] = False
    """Whether `fit` reads `FitContext.fitted_columns`"""

    @classmethod
    def accepts(cls, column: Column, settings: TrainingSpec) -> bool:
        """Return whether this type suits `column`. The first registered type that accepts it is used."""
        raise NotImplementedError

    @classmethod
    def get_exclusion_reason(cls, column: Column) -> str | None:
        """Return why an accepted `column` is useless as an input, if it is."""
        return None

    @classmethod
    def fit(cls, column: Column, context: FitContext) -> FittedColumn | None:
        """Fit an encoder to `column`, or return None if the column does not help."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        """The number of compact values."""
        raise NotImplementedError

    @property
    def has_missing(self) -> bool:
        """Whether training saw missing cells."""
        raise NotImplementedError

    @property
    def unknown_fraction(self) -> float:
        """The fraction of training cells that `transform` reports as unknown."""
        return 0.0

    def transform(self, values: Values, out: Array) -> list[InputIssue]:
        """Write the compact form of `values` [rows] to the float32 matrix `out` [width, rows]."""
        raise NotImplementedError

    def transform_cell(self, value: object) -> Sequence[float] | None:
        """Fast path of `transform` for one Python value. None defers to `transform`, as every issue must."""
        return None

    def count_bins(self, values: Values) -> Array:
        """Return the histogram of `values` that drift detection compares with `distribution`."""
        raise NotImplementedError

    def sample_compact(self, fractions: Array) -> Array:
        """Return the compact values [width, n] at the quantiles `fractions` [n] of the training distribution."""
        raise NotImplementedError

    def to_onnx(self, graph: Any) -> str:
        """Add the nodes of `transform` for the graph input `self.name`. The result is float32 [rows, width]."""
        raise NotImplementedError

    def describe(self) -> str:
        """Return how the column is read and encoded, in a few words."""
        raise NotImplementedError

    def describe_domain(self) -> str:
        """Return the values seen in training, for a message about other values."""
        raise NotImplementedError

    def describe_feature(self, feature: Feature) -> str:
        """Return the name of one of `features`."""
        raise NotImplementedError

    def format_value(self, value: Any) -> str:
        """Return one element of `Values` as text."""
        return str(value or "")
