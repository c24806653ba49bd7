"""The single pass over a labeled table, which keeps what `evaluate` needs of each batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlpcli.common.diagnostics import Diagnostic, Excerpt, MlpError, create_notice, create_warning
from mlpcli.common.formatting import format_count, format_names
from mlpcli.common.names import normalize_name
from mlpcli.encoders.table import TableEncoder, sum_bits
from mlpcli.evaluation.coverage import measure_intervals
from mlpcli.evaluation.drift import count_bins
from mlpcli.evaluation.labels import LabelEncoder, check_weights
from mlpcli.evaluation.sampling import ReservoirSample
from mlpcli.model.batch_reader import BatchReader, EncodedBatch, InferenceOptions
from mlpcli.model.heads import RegressionHead
from mlpcli.model.pipeline import Pipeline
from mlpcli.nn import Array
from mlpcli.tables.cell_formats import NumberFormat
from mlpcli.tables.columns import find_columns
from mlpcli.tables.table import Table


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """The rows of a table that have a target."""

    y_true: Array
    outputs: Array
    weights: Array | None
    interval_measures: Array
    """The result of `measure_intervals`"""
    histograms: list[Array]
    """Of each input column of a trained model, over all rows"""
    fingerprint: str | None
    """None for a plain network"""
    sample: tuple[Array, ...]
    """The compact form and the indices of some random rows"""
    input_names: list[str]
    unknown_labels: list[str]
    diagnostics: list[Diagnostic]


class _ScoredBatch(NamedTuple):
    batch: EncodedBatch
    outputs: Array
    interval_measures: Array
    histograms: list[Array]


def read_scored_rows(
    pipeline: Pipeline,
    table: Table,
    inference: InferenceOptions,
    target_indices: Sequence[int],
    weight: str | None,
    sample_size: int,
) -> ScoredRows:
    """Pass `table` through `pipeline`, and keep the inputs of at most `sample_size` rows.

    `weight` names the column of row weights, by default that of training if the table has it.
    """
    weight_index = _find_weight_column(pipeline, table, weight)
    reader = _create_reader(pipeline, table, inference, target_indices, weight_index)
    encoder = pipeline.encoder if isinstance(pipeline.encoder, TableEncoder) else None

    def score_batch(batch: EncodedBatch) -> _ScoredBatch:
        outputs = reader.check_finite(batch, pipeline.compute_outputs(batch.compact))
        measures = measure_intervals(pipeline, batch.compact, outputs, batch.extra_numbers)
        return _ScoredBatch(batch, outputs, measures, count_bins(encoder.columns, batch.values) if encoder else [])

    labels, sample = LabelEncoder(pipeline.classes, table.name), ReservoirSample(sample_size)
    parts, row_count, bit_sums = [], 0, np.zeros(1, np.uint64)
    histograms: list[Array] = []
    for batch, outputs, measures, counts in reader.map_batches(score_batch):
        if pipeline.classes:
            y_true, has_target = labels.encode(batch.extra_texts[0])
        else:
            y_true = batch.extra_numbers[:, : len(target_indices)]
            has_target = ~np.isnan(y_true).any(axis=1)
        weights = np.empty(0)
        if weight_index is not None:
            check_weights(weights := batch.extra_numbers[has_target, -1], table, weight_index, batch.lines[has_target])
        parts.append((y_true[has_target], outputs[has_target], weights, measures[has_target]))
        compact = batch.compact if has_target.all() else batch.compact[has_target]
        histograms = list(map(np.add, histograms, counts, strict=True)) if histograms else counts
        if encoder:
            bit_sums = bit_sums + sum_bits(compact)
        if sample_size:
            sample.add(compact, np.arange(row_count, row_count + len(compact)))
        row_count += len(compact)

    y_true, outputs, weights, measures = map(np.concatenate, zip(*parts, strict=True))
    if not row_count:
        raise MlpError("the target is missing in every row", location=table.name)
    if weight_index is not None and not weights.any():
        raise MlpError("every weight is 0", location=table.name)
    return ScoredRows(
        y_true=y_true,
        outputs=outputs,
        weights=None if weight_index is None else weights,
        interval_measures=measures,
        histograms=histograms,
        fingerprint=encoder.compute_fingerprint(bit_sums) if encoder else None,
        sample=sample.arrays,
        input_names=reader.input_names,
        unknown_labels=list(labels.unknown_labels),
        diagnostics=[*reader.diagnostics, *_review_targets(labels, y_true, reader.row_count)],
    )


def _find_weight_column(pipeline: Pipeline, table: Table, name: str | None) -> int | None:
    stored = pipeline.spec.training.weight
    if name is None and stored and normalize_name(stored) in map(normalize_name, table.columns):
        name = stored
        table.diagnostics.append(create_notice(f"the rows are weighted by {format_names([name])}, as in training"))
    return find_columns(table, [name])[0] if name else None


def _create_reader(
    pipeline: Pipeline, table: Table, options: InferenceOptions, target_indices: Sequence[int], weight_index: int | None
) -> BatchReader:
    """A class is the first extra text, numeric targets are the first extra numbers, and the weight is the last."""
    weights = [] if weight_index is None else [(weight_index, NumberFormat())]
    if pipeline.classes:
        return BatchReader(pipeline, table, options, extra_texts=target_indices, extra_numbers=weights)
    stored_formats = pipeline.head.formats if isinstance(pipeline.head, RegressionHead) else ()
    targets = zip(target_indices, stored_formats or [NumberFormat()] * len(target_indices), strict=True)
    return BatchReader(pipeline, table, options, extra_numbers=[*targets, *weights])


def _review_targets(labels: LabelEncoder, y_true: Array, table_row_count: int) -> Iterator[Diagnostic]:
    if unlabeled_count := table_row_count - len(y_true):
        yield create_notice(f"left out {format_count(unlabeled_count, 'row')} with no target")
    if labels.unknown_labels:
        if (count := int((y_true >= len(labels.classes)).sum())) == len(y_true):
            raise labels.create_mismatch_error()
        rows, names = format_count(count, "row"), Excerpt(f": {format_names(list(labels.unknown_labels), 6)}")
        yield create_warning(t"{rows} with a class that the model does not know counted as wrong{names}")
