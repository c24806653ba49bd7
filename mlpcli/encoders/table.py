"""The encoder of a trained model: one column encoder for each input."""

import copy
import hashlib
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, compress, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from mlpcli.encoders.base import FitContext, FittedColumn, InputIssue, Values
from mlpcli.encoders.expansion import FeatureEntry, FeatureExpansion
from mlpcli.encoders.registry import AnyColumnEncoder, select_encoder_type
from mlpcli.nn import Array
from mlpcli.tables.cell_formats import CellFormat, TextFormat
from mlpcli.tables.table import Batch, ReadRequest

if TYPE_CHECKING:
    from mlpcli.tables.loading import Column

_TRANSFORM_CELLS = 1 << 20


class EncodedRows(NamedTuple):
    compact: Array
    """[rows, compact values]"""
    issues: Sequence[tuple[int, InputIssue]] = ()
    """Each with the index of its column"""
    values: Sequence[Values] = ()
    """The cells of each column"""


class TableEncoder(Struct, frozen=True, dict=True, tag="table"):
    columns: tuple[AnyColumnEncoder, ...]

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def feature_count(self) -> int:
        return len(self.expansion)

    @property
    def feature_names(self) -> list[str]:
        return [self.columns[index].describe_feature(feature) for feature, index, _ in self.expansion.entries]

    @property
    def feature_columns(self) -> Array:
        """For each feature, the index of its input column."""
        return self.expansion.column_indices

    @cached_property
    def compact_slices(self) -> list[slice]:
        """For each input column, its part of a compact row."""
        return [slice(*ends) for ends in pairwise(accumulate((column.width for column in self.columns), initial=0))]

    @cached_property
    def expansion(self) -> FeatureExpansion:
        return FeatureExpansion(
            [
                FeatureEntry(feature, index, part.start + feature.source)
                for index, (column, part) in enumerate(zip(self.columns, self.compact_slices, strict=True))
                for feature in column.features
            ]
        )

    def create_request(self, column_indices: Sequence[int], dtype: str) -> ReadRequest:
        """Return the request for the inputs, which are the table's columns `column_indices`."""
        return create_read_request(column_indices, [column.format for column in self.columns])

    def transform_batch(self, batch: Batch) -> EncodedRows:
        """Encode a batch that was read with the request of `create_request`."""
        return self.transform(split_batch(batch, [column.format for column in self.columns]))

    def transform(self, values: Sequence[Values]) -> EncodedRows:
        """Encode `values`, the cells of each input column."""
        compact = np.empty((self.compact_slices[-1].stop, len(values[0])), np.float32)
        issues = [
            (index, issue)
            for index, (column, cells, part) in enumerate(zip(self.columns, values, self.compact_slices, strict=True))
            for issue in column.transform(cells, compact[part])
            if issue.mask.any()
        ]
        return EncodedRows(compact.T, issues, values)

    def expand(self, compact: Array) -> Array:
        """Map `compact` [rows, compact values] to features [rows, features]."""
        return self.expansion.expand(compact)

    def select_features(self, mask: Array) -> TableEncoder:
        """Return an encoder with the same compact form and only the features where `mask` [features] is true."""
        features: list[list[Any]] = [[] for _ in self.columns]
        for entry in compress(self.expansion.entries, mask):
            features[entry.column_index].append(entry.feature)
        pairs = zip(self.columns, features, strict=True)
        return TableEncoder(tuple(replace(column, features=tuple(kept)) for column, kept in pairs))

    def compute_fingerprint(self, bit_sums: Array) -> str:
        """Return a hash of a table from its `sum_bits` [compact values]."""
        used = list(dict.fromkeys(self.expansion.compact_indices.tolist()))
        return hashlib.sha256(bit_sums[used].astype("<u8").tobytes()).hexdigest()[:16]

    def to_onnx(self, graph: Any) -> str:
        """Add a graph input for each column, and the nodes that compute the features."""
        for column in self.columns:
            graph.add_input(column.name, column.onnx_dtype, 1)
        compact = graph.Concat(*(column.to_onnx(graph) for column in self.columns), axis=1)
        return graph.cast(self.expansion.to_onnx(graph, compact), graph.dtype)


class FittedTable(NamedTuple):
    encoder: TableEncoder
    compact: Array
    """The training matrix [rows, compact values], in row-major order"""
    bit_sums: Array
    """Of the rows `context.rows`"""


def fit_table_encoder(columns: Sequence[Column], context: FitContext) -> FittedTable | None:
    """Fit an encoder to each of `columns` that helps, and encode all rows. Return None if no column helps."""
    types = [select_encoder_type(column, context.settings) for column in columns]
    fits: dict[int, FittedColumn] = {}
    for is_last in (False, True):
        context = copy.replace(context, fitted_columns=[(fit.encoder, columns[index]) for index, fit in fits.items()])
        for index, encoder_type in enumerate(types):
            if encoder_type.is_fitted_last == is_last and (fit := encoder_type.fit(columns[index], context)):
                fits[index] = fit
    kept = [(fits[index], columns[index]) for index in sorted(fits)]
    if not kept:
        return None
    encoder = TableEncoder(tuple(fit.encoder for fit, _ in kept))  # type: ignore[misc]
    row_count, width = len(context.targets), encoder.compact_slices[-1].stop
    compact, bit_sums = np.empty((row_count, width), np.float32), np.zeros(width, np.uint64)
    is_fitted = np.zeros(row_count, bool)
    is_fitted[context.rows] = True
    step = max(1_000, _TRANSFORM_CELLS // width)
    for rows in (slice(start, start + step) for start in range(0, row_count, step)):
        compact[rows] = encoder.transform([column.values[rows] for _, column in kept]).compact
        bit_sums += sum_bits(compact[rows][is_fitted[rows]])
    for (fit, _), part in zip(kept, encoder.compact_slices, strict=True):
        if fit.cross_fitted is not None:
            compact[:, part] = fit.cross_fitted.T
    return FittedTable(encoder, compact, bit_sums)


def sum_bits(compact: Array) -> Array:
    """Sum the bit patterns down `compact` [rows, width]. The sums of batches add up, in any order of the rows."""
    return (compact + np.float32(0)).view(np.uint32).sum(axis=0, dtype=np.uint64)


def create_read_request(column_indices: Sequence[int], formats: Sequence[CellFormat]) -> ReadRequest:
    """Return the request that reads each of `column_indices` in its format, with missing cells allowed."""
    pairs = list(zip(column_indices, formats, strict=True))
    return ReadRequest(
        [(index, cell_format) for index, cell_format in pairs if not isinstance(cell_format, TextFormat)],
        [index for index, cell_format in pairs if isinstance(cell_format, TextFormat)],
        allow_missing=True,
    )


def split_batch(batch: Batch, formats: Sequence[CellFormat]) -> list[Values]:
    """Return the cells of each column of a `create_read_request`, in the order of `formats`."""
    numbers, texts = iter(np.asfortranarray(batch.numbers).T), iter(batch.texts)
    return [next(texts) if isinstance(cell_format, TextFormat) else next(numbers) for cell_format in formats]
