"""Training from start to end: split, fit, score the held-out rows, and assemble the model."""

import time
from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass

import numpy as np

from mlpcli.common.diagnostics import Diagnostic, Option, Reporter, create_notice, create_warning
from mlpcli.common.formatting import format_names
from mlpcli.encoders.table import EncodedRows
from mlpcli.evaluation.background import fit_column_factors
from mlpcli.evaluation.predictions import LabeledPredictions, create_predictions
from mlpcli.evaluation.scores import compute_scores
from mlpcli.model.heads import RegressionHead
from mlpcli.model.input_issues import InputIssueCounts
from mlpcli.model.intervals import IntervalModel
from mlpcli.model.pipeline import Pipeline
from mlpcli.model.training_summary import Score, TrainingSummary
from mlpcli.nn import Array
from mlpcli.spec.schema import Spec
from mlpcli.training.dataset.dataset import Dataset
from mlpcli.training.dataset.leaks import find_leaks
from mlpcli.training.dataset.splits import Fold, Split, create_split
from mlpcli.training.ensemble.hyperparameters import resolve_folds
from mlpcli.training.ensemble.training_data import Budget, MemberHistory
from mlpcli.training.intervals import MAX_CALIBRATION_ROWS, fit_intervals
from mlpcli.training.pipeline_fit import PipelineFit, fit_pipeline
from mlpcli.training.recipe import create_backtest_spec

_MAX_SAMPLE_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class TrainingResult:
    pipeline: Pipeline
    summary: TrainingSummary
    histories: list[MemberHistory]
    """Of the fits that had validation rows, if any had"""
    predictions: LabeledPredictions
    """On the held-out rows, or with none on the training rows"""
    scores: dict[str, Score]
    """Of `predictions`"""
    sample_rows: Array
    """Indices of a random sample of `predictions`"""
    sample: EncodedRows
    """The inputs of that sample"""


@np.errstate(all="ignore")
def train_pipeline(dataset: Dataset, spec: Spec, budget: Budget, report: Reporter) -> TrainingResult:
    """Train `spec` on `dataset`. Notices and warnings go to `report`."""
    spec = replace(spec, classes=list(dataset.targets.classes) or None)
    split = create_split(dataset, *resolve_folds(spec.training, len(dataset) - dataset.validation_row_count), spec.seed)
    for diagnostic in [*_describe_split(split), *find_leaks(dataset, split.groups)]:
        report(diagnostic)

    if split.kind == "time":
        scored_fits = [
            fit_pipeline(
                dataset, create_backtest_spec(spec), split, [fold], _divide_budget(budget, len(split.folds) - index + 2)
            )
            for index, fold in enumerate(split.folds)
        ]
        fit = fit_pipeline(
            dataset, spec, split, [Fold.from_training_rows(np.arange(len(dataset)))], budget, scored_fits
        )
    else:
        scored_fits = [fit := fit_pipeline(dataset, spec, split, split.folds, budget)]

    rng, pipeline = np.random.default_rng(spec.seed), fit.pipeline
    rows, predictions, scores = _score_fits(dataset, split, scored_fits)
    sample_rows = rng.permutation(len(rows))[: max(_MAX_SAMPLE_ROWS, MAX_CALIBRATION_ROWS)]
    sample = _encode_rows(dataset, fit, rows[sample_rows])
    training_rows = rng.permutation(fit.rows)[:_MAX_SAMPLE_ROWS]
    training_compact = _encode_rows(dataset, fit, training_rows).compact
    training_outputs = pipeline.compute_outputs(training_compact)
    training_weights = None if dataset.weights is None else dataset.weights[training_rows]
    summary = TrainingSummary(
        targets=dataset.targets.names,
        baseline=tuple(fit.baseline.tolist()),
        row_count=len(dataset) - dataset.validation_row_count,
        fingerprint=fit.fingerprint,
        split=split.kind,
        split_description=split.description,
        scored_row_count=len(rows) if split.kind else 0,
        scores=scores if split.kind else {},
        mean_outputs=tuple(np.average(training_outputs.astype(np.float64), axis=0, weights=training_weights).tolist()),
        column_factors=fit_column_factors(fit.encoder, training_compact),
    )
    groups = rows if split.groups is None else split.groups[rows]
    intervals = (
        _calibrate_intervals(fit, sample, predictions.take(sample_rows), groups[sample_rows]) if split.kind else None
    )

    for diagnostic in _review_fits(dataset, [*scored_fits, fit], summary):
        report(diagnostic)
    histories = [history for one in scored_fits for history in one.ensemble_fit.histories]
    pipeline = replace(pipeline, training=summary, intervals=intervals)
    return TrainingResult(pipeline, summary, histories, predictions, scores, sample_rows, sample)


def _divide_budget(budget: Budget, part_count: int) -> Budget:
    now = time.monotonic()
    return replace(budget, deadline=budget.deadline and now + (budget.deadline - now) / part_count)


def _encode_rows(dataset: Dataset, fit: PipelineFit, rows: Array) -> EncodedRows:
    columns = {column.name: column for column in dataset.inputs}
    return fit.encoder.transform([columns[name].values[rows] for name in fit.encoder.inputs])


def _score_fits(
    dataset: Dataset, split: Split, fits: list[PipelineFit]
) -> tuple[Array, LabeledPredictions, dict[str, Score]]:
    """Return the held-out rows, or with none the training rows, with their predictions and their finite scores."""
    if split.kind:
        parts = [(fit.ensemble_fit.held_out_rows, fit.held_out_outputs) for fit in fits]
    else:
        parts = [(fit.rows, fit.pipeline.compute_outputs(_encode_rows(dataset, fit, fit.rows).compact)) for fit in fits]
    rows, outputs = map(np.concatenate, zip(*parts, strict=True))
    sizes = [len(part) for part, _ in parts]
    weights = None if dataset.weights is None else dataset.weights[rows]
    predictions = create_predictions(fits[-1].pipeline.head, dataset.targets.values[rows], outputs, weights)
    baseline = np.repeat([fit.baseline for fit in fits], sizes, axis=0) if len(fits) > 1 else fits[0].baseline
    periods = np.split(np.arange(len(rows)), np.cumsum(sizes[:-1], dtype=int))
    scores = compute_scores(predictions, baseline, None if split.groups is None else split.groups[rows], periods)
    finite = {
        name: one for name, one in scores.items() if np.isfinite([one.value, one.standard_error, one.baseline]).all()
    }
    return rows, predictions, finite


def _calibrate_intervals(
    fit: PipelineFit, sample: EncodedRows, predictions: LabeledPredictions, groups: Array
) -> IntervalModel | None:
    head = fit.pipeline.head
    if not isinstance(head, RegressionHead) or len(head.targets) > 1:
        return None
    outputs, targets = head.encode(predictions.outputs)[:, 0], head.encode(predictions.y_true)[:, 0]
    return fit_intervals(fit.encoder.expansion, sample.compact, outputs, targets, groups, predictions.weights)


def _describe_split(split: Split) -> Iterator[Diagnostic]:
    if split.kind in ("group", "time"):
        refit = "; the saved model is fitted to all rows" if split.kind == "time" else ""
        yield create_notice(
            t"holding out {split.description}{refit}; {Option('split', 'random')} holds out random rows"
        )


def _review_fits(dataset: Dataset, fits: list[PipelineFit], summary: TrainingSummary) -> Iterator[Diagnostic]:
    """`fits` holds those that were scored, followed by the one that is saved."""
    fit = fits[-1]
    if unused := [column.name for column in dataset.inputs if column.name not in fit.encoder.inputs]:
        yield create_notice(f"left out as no help on held-out rows: {format_names(unused)}")
    if count := dataset.validation_row_count:
        encoded = _encode_rows(dataset, fit, np.arange(len(dataset) - count, len(dataset)))
        issues = InputIssueCounts.from_rows(encoded, fit.encoder.columns)
        for diagnostic in issues.create_diagnostics(fit.encoder.columns, count):
            yield replace(diagnostic, location="the validation table")
    if any(one.ensemble_fit.is_timed_out for one in fits):
        yield create_notice("the time limit ended training early; more time may do better")
    elif not all(one.ensemble_fit.is_converged for one in fits[:-1]):
        yield create_notice("the loss was still falling when training stopped; more `epochs` in a spec may do better")
    error, ranking = summary.scores.get("log_loss") or summary.scores.get("rmse"), summary.scores.get("roc_auc")
    if error and error.value >= error.baseline and not (ranking and ranking.value - 2 * ranking.standard_error > 0.5):
        yield create_warning("the model does no better than the baseline, which ignores the columns")
