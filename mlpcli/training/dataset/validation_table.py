"""Appends a validation table to a dataset, read in the formats of the training table."""

from copy import replace

import numpy as np
import polars as pl

from mlpcli.common.diagnostics import Excerpt, MlpError, Reporter, create_notice, create_warning
from mlpcli.common.formatting import format_count, format_names
from mlpcli.common.names import normalize_name
from mlpcli.encoders.base import Values
from mlpcli.encoders.table import create_read_request, split_batch
from mlpcli.evaluation.labels import LabelEncoder, check_weights
from mlpcli.tables.cell_formats import CellFormat, NumberFormat, TextFormat
from mlpcli.tables.columns import find_columns
from mlpcli.tables.table import Table, get_rows_per_batch
from mlpcli.training.dataset.dataset import Dataset
from mlpcli.training.dataset.targets import check_positive_targets


def append_validation_table(dataset: Dataset, table: Table, worker_count: int, report: Reporter) -> Dataset:
    """Return `dataset` followed by the rows of `table` that have a known target."""
    targets, weight = dataset.targets, dataset.settings.weight
    weight_names = [weight] if weight and normalize_name(weight) in map(normalize_name, table.columns) else []
    indices = find_columns(table, [*(column.name for column in dataset.inputs), *targets.names, *weight_names])
    formats: list[CellFormat] = [column.format for column in dataset.inputs]
    formats += [*(targets.formats or [TextFormat()]), *(NumberFormat() for _ in weight_names)]
    request, row_count = create_read_request(indices, formats), get_rows_per_batch(len(indices))
    batches = list(table.map_batches(lambda batch: batch, request, row_count, worker_count))
    if not batches:
        raise table.create_no_rows_error()
    cells = [_concatenate(*parts) for parts in zip(*(split_batch(batch, formats) for batch in batches), strict=True)]
    lines, target_part = (
        np.concatenate([batch.lines for batch in batches]),
        slice(len(dataset.inputs), len(formats) - len(weight_names)),
    )

    diagnostics = list(table.diagnostics)
    if targets.classes:
        labels = LabelEncoder(targets.classes, table.name)
        y_true, is_labeled = labels.encode(cells[target_part][0])  # type: ignore[arg-type]
        is_known = is_labeled & (y_true < len(targets.classes))
        if labels.unknown_labels:
            if not is_known.any():
                raise labels.create_mismatch_error()
            count = format_count(int((is_labeled & ~is_known).sum()), "row")
            names = Excerpt(f": {format_names(list(labels.unknown_labels))}")
            diagnostics.append(create_warning(t"left out {count} of classes never seen in training{names}"))
    else:
        y_true = np.stack(cells[target_part], axis=1)
        is_labeled = is_known = np.asarray(~np.isnan(y_true).any(axis=1))
    if not is_labeled.any():
        raise MlpError("the target is missing in every row", location=table.name)
    if not is_labeled.all():
        diagnostics.append(create_notice(f"left out {format_count(int((~is_labeled).sum()), 'row')} with no target"))
    rows = np.flatnonzero(is_known)
    if dataset.settings.log_target:
        check_positive_targets(y_true[rows], table, indices[target_part], lines[rows])
    for diagnostic in diagnostics:
        report(replace(diagnostic, location=table.name))

    weights = dataset.weights
    if weights is not None:
        added = np.asarray(cells[-1])[rows] if weight_names else np.full(len(rows), weights.mean())
        check_weights(added, table, indices[-1], lines[rows])
        weights = np.concatenate([weights, added])
    inputs = tuple(
        replace(column, values=_concatenate(column.values, values[rows]))
        for column, values in zip(dataset.inputs, cells, strict=False)
    )
    targets = replace(targets, values=np.concatenate([targets.values, y_true[rows]]))
    times = next((column for column in inputs if column.name == dataset.settings.time), None)
    return Dataset(inputs, targets, dataset.settings, weights, None, times, len(rows))


def _concatenate(*parts: Values) -> Values:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return pl.concat(parts).str.strip_chars().fill_null("")  # type: ignore[type-var, union-attr]
