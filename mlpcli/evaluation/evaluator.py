"""Evaluation of a model on a table with known targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mlpcli.common.diagnostics import Diagnostic, create_warning
from mlpcli.common.formatting import format_names
from mlpcli.common.parallel import get_worker_count
from mlpcli.encoders.table import TableEncoder
from mlpcli.evaluation.coverage import IntervalScore, score_intervals
from mlpcli.evaluation.drift import ColumnDrift, find_drifted_columns
from mlpcli.evaluation.effects import ColumnEffect, compute_effects
from mlpcli.evaluation.importance import MAX_SAMPLE_ROWS, ColumnImportance, compute_permutation_importance
from mlpcli.evaluation.predictions import LabeledPredictions, create_predictions
from mlpcli.evaluation.scored_rows import ScoredRows, read_scored_rows
from mlpcli.evaluation.scores import compute_baseline, compute_scores
from mlpcli.evaluation.task import assign_classes
from mlpcli.evaluation.thresholds import ThresholdScore, compute_threshold_table
from mlpcli.model.batch_reader import InferenceOptions
from mlpcli.model.heads import Task
from mlpcli.model.pipeline import Pipeline
from mlpcli.model.prediction import check_threshold
from mlpcli.model.training_summary import Score
from mlpcli.nn import Array
from mlpcli.tables.columns import find_listed_columns
from mlpcli.tables.table import Table


@dataclass(frozen=True)
class EvaluationOptions:
    targets: Sequence[str]
    task: Task | None = None
    weight: str | None = None
    """By default the weight column of training, if the table has it"""
    threshold: float | None = None
    importance: bool = False
    effects: bool = False
    """Whether to add the partial dependence of the most important columns; needs `importance`"""


@dataclass(frozen=True, eq=False)
class Evaluation:
    targets: list[str]
    classes: list[str]
    """The model's classes, followed by any others in the table"""
    predictions: LabeledPredictions
    scores: dict[str, Score]
    baseline_description: str
    thresholds: list[ThresholdScore]
    intervals: list[IntervalScore]
    importance: list[ColumnImportance]
    effects: list[ColumnEffect]
    drift: list[ColumnDrift]
    diagnostics: list[Diagnostic]

    @property
    def row_count(self) -> int:
        return len(self.predictions)

    @property
    def metrics(self) -> dict[str, float]:
        return {name: score.value for name, score in self.scores.items()}

    @property
    def baseline(self) -> dict[str, float]:
        return {name: score.baseline for name, score in self.scores.items()}

    @property
    def error_name(self) -> str:
        return "log_loss" if self.classes else "rmse"

    def __repr__(self) -> str:
        metrics = ", ".join(f"{name}={value:.4g}" for name, value in self.metrics.items())
        return f"<Evaluation of {self.row_count:,} rows: {metrics}>"


def evaluate_table(
    pipeline: Pipeline, table: Table, inference: InferenceOptions, options: EvaluationOptions
) -> Evaluation:
    """Score `pipeline` on the rows of `table` that have a target."""
    target_indices = find_listed_columns(table, options.targets)
    pipeline = assign_classes(pipeline, len(target_indices), options.task, table.diagnostics)
    check_threshold(pipeline, options.threshold)
    sample_size = MAX_SAMPLE_ROWS if options.importance else 0
    rows = read_scored_rows(pipeline, table, inference, target_indices, options.weight, sample_size)
    predictions = create_predictions(pipeline.head, rows.y_true, rows.outputs, rows.weights, options.threshold)

    importance, effects = [], []
    if options.importance:
        (compact, indices), worker_count = rows.sample, get_worker_count(inference.threads)
        sample = predictions.take(indices)
        importance = compute_permutation_importance(pipeline, rows.input_names, compact, sample, worker_count)
        if options.effects:
            effects = compute_effects(pipeline, importance, compact, sample.weights)
    baseline, baseline_description = _compute_baseline(pipeline, predictions)
    drift = _find_drift(pipeline, rows)
    return Evaluation(
        targets=[table.columns[index] for index in target_indices],
        classes=[*pipeline.classes, *rows.unknown_labels],
        predictions=predictions,
        scores=compute_scores(predictions, baseline),
        baseline_description=baseline_description,
        thresholds=compute_threshold_table(predictions),
        intervals=score_intervals(pipeline, rows.interval_measures, predictions),
        importance=importance,
        effects=effects,
        drift=drift,
        diagnostics=[*rows.diagnostics, *_compare_with_training(pipeline, rows, drift)],
    )


def _compute_baseline(pipeline: Pipeline, predictions: LabeledPredictions) -> tuple[Array, str]:
    statistic = "the frequency of each class" if pipeline.classes else "the mean"
    if pipeline.training:
        return np.array(pipeline.training.baseline), f"{statistic} in training"
    baseline = compute_baseline(predictions.y_true, predictions.weights, len(pipeline.classes))
    return baseline, f"{statistic} in this table"


def _find_drift(pipeline: Pipeline, rows: ScoredRows) -> list[ColumnDrift]:
    if not (pipeline.training and isinstance(pipeline.encoder, TableEncoder)):
        return []
    return find_drifted_columns(pipeline.encoder.columns, rows.histograms, pipeline.training.row_count)


def _compare_with_training(pipeline: Pipeline, rows: ScoredRows, drift: list[ColumnDrift]) -> Iterator[Diagnostic]:
    training = pipeline.training
    if training and (len(rows.y_true), rows.fingerprint) == (training.row_count, training.fingerprint):
        yield create_warning(
            "this is the training file, so the scores are optimistic; `mlp inspect` has the validation score"
        )
    if drift:
        names = format_names([entry.column for entry in drift], 8)
        yield create_warning(f"the distribution has drifted since training in {names}")
