"""One fit of an encoder, a head and an ensemble to the folds of a split."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.encoders.base import FitContext
from mlpcli.encoders.features import CategoryFeature
from mlpcli.encoders.table import TableEncoder, fit_table_encoder
from mlpcli.evaluation.scores import compute_baseline
from mlpcli.model.builder import describe_network
from mlpcli.model.ensemble import Ensemble, replace_input_matrices
from mlpcli.model.heads import RegressionHead
from mlpcli.model.pipeline import Pipeline, Provenance
from mlpcli.nn import Array
from mlpcli.spec.schema import Spec
from mlpcli.training.dataset.dataset import Dataset
from mlpcli.training.dataset.splits import Fold, Split
from mlpcli.training.ensemble.fit import fit_ensemble
from mlpcli.training.ensemble.training_data import Budget, EnsembleFit, TrainingData
from mlpcli.training.head import fit_head
from mlpcli.training.trend import add_trend, compute_trend, fit_trend


@dataclass(frozen=True, eq=False)
class PipelineFit:
    pipeline: Pipeline
    """Without a training summary"""
    encoder: TableEncoder
    ensemble_fit: EnsembleFit
    rows: Array
    """Those that some member was trained on"""
    held_out_outputs: Array
    """The model's outputs for `ensemble_fit.held_out_rows`"""
    baseline: Array
    fingerprint: str


@np.errstate(all="ignore")
def fit_pipeline(
    dataset: Dataset,
    spec: Spec,
    split: Split,
    folds: Sequence[Fold],
    budget: Budget,
    backtests: Sequence[PipelineFit] = (),
) -> PipelineFit:
    """Fit `spec` to `folds` of `split`. `backtests` are the fits of earlier periods, for folds with no validation."""
    is_trained = np.zeros(len(dataset), bool)
    for fold in folds:
        is_trained[fold.train] = True
    rows, y_true, class_count = np.flatnonzero(is_trained), dataset.targets.values, len(dataset.targets.classes)
    weights = None if dataset.weights is None else (dataset.weights / dataset.weights[rows].mean()).astype(spec.dtype)
    head = fit_head(spec, dataset.targets, rows, weights)
    targets = head.encode(y_true) if isinstance(head, RegressionHead) else y_true

    fold_rows = [fold.train for fold in folds]
    context = FitContext(
        spec.training,
        rows,
        fold_rows,
        targets,
        class_count,
        weights,
        split.groups,
        spec.seed,
        split.horizon,
        budget.deadline,
    )
    if (table := fit_table_encoder(dataset.inputs, context)) is None:
        raise MlpError("no column is left to learn from: none of them helps on held-out rows")
    data = TrainingData(spec, table.encoder.expansion, head, table.compact, targets, weights)
    trend = fit_trend(data, rows)
    offsets = None if trend is None else compute_trend(data, trend)
    if offsets is not None:
        data = replace(data, targets=targets - offsets)

    fit = fit_ensemble(data, folds, budget, [backtest.ensemble_fit for backtest in backtests])
    held_out = fit.held_out_outputs if offsets is None else fit.held_out_outputs + offsets[fit.held_out_rows]
    encoder, ensemble = table.encoder, fit.ensemble if trend is None else add_trend(fit.ensemble, trend)
    if spec.training.bins:
        encoder, ensemble = _drop_unused_features(encoder, ensemble, has_intervals=not class_count)
    network = ensemble.members[0].network
    same_depth = spec.layers if len(spec.layers) == len(network.layers) else []
    stored_spec = describe_network(network, replace(spec, inputs=list(encoder.inputs), layers=same_depth))
    pipeline = Pipeline(stored_spec, encoder, ensemble, head, Provenance(("training",) * len(network.layers)))
    baseline = compute_baseline(y_true[rows], None if weights is None else weights[rows], class_count)
    return PipelineFit(
        pipeline, encoder, fit, rows, head.decode(held_out), baseline, encoder.compute_fingerprint(table.bit_sums)
    )


def _drop_unused_features(
    encoder: TableEncoder, ensemble: Ensemble, has_intervals: bool
) -> tuple[TableEncoder, Ensemble]:
    """Remove the features whose weights are all zero. A stored category always keeps its feature."""
    is_used = ensemble.projection_matrix.any(axis=1) | encoder.expansion.get_type_mask(CategoryFeature)
    if has_intervals:  # A column that does not predict the target may still predict the size of the error.
        is_used[np.unique(encoder.expansion.column_indices, return_index=True)[1]] = True
    if is_used.all() or not is_used.any():
        return encoder, ensemble
    members = (replace_input_matrices(member, lambda matrix: matrix[is_used]) for member in ensemble.members)
    return encoder.select_features(is_used), Ensemble(tuple(members))
