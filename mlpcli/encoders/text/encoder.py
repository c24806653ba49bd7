"""The column encoder of free text."""

from collections.abc import Iterator, Sequence
from copy import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.formatting import format_count, quote_value
from mlpcli.common.parallel import limit_blas_threads
from mlpcli.encoders.base import ColumnEncoder, FitContext, FittedColumn, InputIssue
from mlpcli.encoders.features import AnyFeature, Feature, ValueFeature
from mlpcli.encoders.text.detection import is_free_text
from mlpcli.encoders.text.scores import count_scores, fit_scores
from mlpcli.encoders.text.sparse import SparseBinaryMatrix
from mlpcli.encoders.text.terms import Terms, iterate_terms
from mlpcli.encoders.text.vocabulary import TermMatrix, Vocabulary, fit_vocabulary
from mlpcli.nn import Array
from mlpcli.spec.training import TrainingSpec
from mlpcli.tables.cell_formats import TextFormat

if TYPE_CHECKING:
    import polars as pl

    from mlpcli.tables.loading import Column

_MAX_TERMS, _MAX_WEIGHTS = 1 << 17, 1 << 23
_MAX_WEIGHT = np.iinfo(np.int16).max
_MIN_T_STATISTIC = 2.0  # random targets exceed it in about 1 table of 30
_SAMPLE_SIZE = 64
_SLICE_ROWS = 10_000


class TextEncoder(ColumnEncoder, frozen=True, kw_only=True, tag="free_text"):
    """The compact values are the linear scores of each fold, then the text's length. No text is stored."""

    vocabulary: Vocabulary
    weights: bytes
    """Little-endian int16 [terms, scores of all folds]"""
    scales: tuple[float, ...]
    """A compact value is `scale * raw + offset`. A raw score is the sum of a row's weights over its norm."""
    offsets: tuple[float, ...]
    samples: bytes = b""
    """Little-endian float16 [n, width]: compact values at even quantiles of the training rows"""
    bin_edges: tuple[tuple[float, ...], tuple[float, ...]] = (), ()
    """For the number of terms in a row, and for their root mean square IDF"""

    may_be_identifier: ClassVar[bool] = False
    is_fitted_last: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if len(self.weights) != 2 * len(self.vocabulary) * (self.width - 1) or len(self.offsets) != self.width:
            raise ValueError("`weights`, `scales` and `offsets` do not match `vocabulary`")

    @classmethod
    def accepts(cls, column: Column, settings: TrainingSpec) -> bool:
        if not isinstance(column.format, TextFormat) or isinstance(column.values, np.ndarray):
            return False
        if column.name in (settings.text or ()):
            return True
        is_categorical = column.is_declared_categorical or column.name in (settings.categorical or ())
        return not is_categorical and is_free_text(column.name, column.values)

    @classmethod
    def fit(cls, column: Column, context: FitContext) -> FittedColumn | None:
        cells: Any = column.values
        score_count = count_scores(context)
        max_terms = min(_MAX_TERMS, _MAX_WEIGHTS // (score_count * len(context.fold_rows)))
        vocabulary, matrix = _fit_matrix(cells, context, max_terms)
        with limit_blas_threads(1):  # the same sums for any number of cores
            folds = list(fit_scores(matrix, vocabulary.idf_array[:-1], context))
        is_required = column.name in (context.settings.text or ())
        if not is_required and np.mean([fold.t_statistic for fold in folds]) < _MIN_T_STATISTIC:
            return None

        coefficients = np.hstack([fold.coefficients for fold in folds])
        scales = np.abs(coefficients).max(axis=0, initial=1e-30) / _MAX_WEIGHT
        lengths = _compute_lengths(matrix)[context.rows]
        length_scale = 1 / lengths.std() if np.ptp(lengths) else 0.0
        encoder = cls(
            name=column.name,
            features=(),
            format=column.format,
            vocabulary=vocabulary,
            weights=(coefficients / scales).round().astype("<i2").tobytes(),
            scales=(*scales.tolist(), float(length_scale)),
            offsets=(*np.hstack([fold.intercepts for fold in folds]).tolist(), float(-lengths.mean() * length_scale)),
        )

        compact = encoder._compute_compact(matrix)
        features: list[AnyFeature] = []
        for index, (rows, fold) in enumerate(zip(context.fold_rows, folds, strict=True)):
            sources = range(index * score_count, (index + 1) * score_count)
            compact[rows, sources.start : sources.stop] = fold.cross_fitted
            features += [ValueFeature(source=source, fold=index) for source in sources]
        fitted = compact[context.rows]
        features.append(ValueFeature(float(fitted[:, -1].min()), float(fitted[:, -1].max()), source=encoder.width - 1))
        statistics = _compute_statistics(matrix)[:, context.rows]
        count_edges, idf_edges = (tuple(np.unique(np.quantile(one, [1 / 3, 2 / 3])).tolist()) for one in statistics)
        samples = _select_samples(fitted, score_count).astype("<f2").tobytes()
        encoder = replace(encoder, features=tuple(features), samples=samples, bin_edges=(count_edges, idf_edges))
        counts = encoder._count_rows(statistics, _find_missing(cells)[context.rows])
        return FittedColumn(replace(encoder, distribution=tuple((counts / counts.sum()).tolist())), compact.T)

    @property
    def width(self) -> int:
        return len(self.scales)

    @property
    def has_missing(self) -> bool:
        return self.distribution[-1] > 0

    def transform(self, values: Any, out: Array) -> list[InputIssue]:
        start = 0
        for terms in _iterate_column_terms(values):
            compact = self._compute_compact(self.vocabulary.create_matrix(terms))
            out[:, start : (start := start + len(compact))] = compact.T
        return [] if self.has_missing else [InputIssue("missing", _find_missing(values))]

    def transform_cell(self, value: object) -> Sequence[float] | None:
        if type(value) is not str or not (value.strip() or self.has_missing):
            return None
        return self._compute_compact(self.vocabulary.create_matrix(next(iterate_terms([value]))))[0].tolist()

    def count_bins(self, values: Any) -> Array:
        matrices = map(self.vocabulary.create_matrix, _iterate_column_terms(values))
        statistics = np.hstack([np.empty((2, 0)), *map(_compute_statistics, matrices)])
        return self._count_rows(statistics, _find_missing(values))

    def sample_compact(self, fractions: Array) -> Array:
        samples = np.frombuffer(self.samples, "<f2").reshape(-1, self.width)
        return samples.take((fractions * len(samples)).astype(np.intp), axis=0, mode="clip").T.astype(np.float32)

    def to_onnx(self, graph: Any) -> str:
        raise MlpError(
            f"ONNX has no operators that hash the free text of column {quote_value(self.name)}",
            hint=t"keep the .safetensors file, or train with {Option('drop', self.name)}",
        )

    def describe(self) -> str:
        terms = format_count(len(self.vocabulary), "hashed term")
        return ", ".join(["free text", terms, *["some missing"] * self.has_missing])

    def describe_domain(self) -> str:
        return "any text"

    def describe_feature(self, feature: Feature) -> str:
        return f"{self.name}:length" if feature.fold is None else f"{self.name}:score_{feature.source + 1}"

    @cached_property
    def _weight_matrix(self) -> Array:
        """[terms + 1, scores], with zeros for the unknown terms."""
        return np.frombuffer(self.weights + bytes(2 * (self.width - 1)), "<i2").reshape(-1, self.width - 1)

    def _compute_compact(self, matrix: TermMatrix) -> Array:
        """Return float32 [rows, width]. The weights are summed as integers, so no row depends on the others."""
        sparse = SparseBinaryMatrix(matrix.indices, matrix.counts, len(self.vocabulary), self.width)
        raw = np.empty((len(matrix.counts), self.width))
        raw[:, :-1] = sparse.multiply_padded(self._weight_matrix, np.int64) / matrix.norms[:, None]
        raw[:, -1] = _compute_lengths(matrix)
        return (raw * self.scales + self.offsets).astype(np.float32)

    def _count_rows(self, statistics: Array, is_missing: Array) -> Array:
        """Return the histogram of rows by their `statistics` [2, rows]. The last bin holds the missing cells."""
        (counts, idfs), (count_edges, idf_edges) = statistics, self.bin_edges
        bins = np.searchsorted(count_edges, counts) * (len(idf_edges) + 1) + np.searchsorted(idf_edges, idfs)
        missing_bin = (len(count_edges) + 1) * (len(idf_edges) + 1)
        return np.bincount(np.where(is_missing, missing_bin, bins), minlength=missing_bin + 1)


def _iterate_column_terms(cells: pl.Series) -> Iterator[Terms]:
    for start in range(0, len(cells), _SLICE_ROWS):
        yield from iterate_terms(cells.slice(start, _SLICE_ROWS).to_list())


def _fit_matrix(cells: pl.Series, context: FitContext, max_terms: int) -> tuple[Vocabulary, TermMatrix]:
    chunks = list(_iterate_column_terms(cells))
    terms = Terms(*map(np.concatenate, zip(*chunks, strict=True)))
    vocabulary = fit_vocabulary(terms, context.rows, context.groups, max_terms)
    return vocabulary, TermMatrix(*map(np.concatenate, zip(*map(vocabulary.create_matrix, chunks), strict=True)))


def _find_missing(cells: pl.Series) -> Array:
    return (cells.str.strip_chars().fill_null("") == "").to_numpy()


def _compute_lengths(matrix: TermMatrix) -> Array:
    """A fourth root, since a logarithm may be rounded differently for one value than for many."""
    return np.sqrt(np.sqrt(matrix.counts))


def _compute_statistics(matrix: TermMatrix) -> Array:
    """Return each row's length and rarity [2, rows]. Unlike its scores, they are not biased on a training row."""
    return np.stack([matrix.counts, matrix.norms / np.sqrt(matrix.counts)])


def _select_samples(compact: Array, score_count: int) -> Array:
    """Return evenly spaced rows of `compact` [rows, width], in the order of the first fold's top score."""
    scores = compact[:, :score_count]
    order = np.lexsort([scores.max(axis=1), scores.argmax(axis=1)])
    return compact[order[((np.arange(_SAMPLE_SIZE) + 0.5) * len(order) / _SAMPLE_SIZE).astype(np.intp)]]
