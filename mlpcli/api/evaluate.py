"""Scoring a model on a table with known targets."""

from copy import replace
from pathlib import Path

from mlpcli.api.inputs import check_figure_paths, get_inference_options, list_model_notices, open_source
from mlpcli.api.options import DataSource
from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.evaluation.evaluator import Evaluation, EvaluationOptions, evaluate_table
from mlpcli.evaluation.predictions import ClassPredictions, LabeledPredictions
from mlpcli.evaluation.thresholds import ThresholdScore, compute_threshold_table
from mlpcli.model.pipeline import Pipeline

__all__ = [
    "ClassPredictions",
    "Evaluation",
    "EvaluationOptions",
    "LabeledPredictions",
    "ThresholdScore",
    "compute_threshold_table",
    "evaluate_model",
]


def evaluate_model(
    pipeline: Pipeline,
    source: DataSource,
    options: EvaluationOptions,
    plot: Path | None = None,
    report: Path | None = None,
) -> Evaluation:
    """Evaluate `pipeline` on `source`, and write `plot` and the HTML `report` if they are given."""
    check_figure_paths([*pipeline.provenance.paths, source.data], plot=plot, report=report)
    options = replace(options, targets=options.targets or pipeline.spec.training.targets)
    if not options.targets:
        raise MlpError(
            "the model does not know its target", hint=t"name the column of true values with {Option('target')}"
        )
    is_importance_requested = options.importance
    if report:
        options = replace(options, importance=True, effects=True)
    with open_source(pipeline, source, *options.targets) as table:
        evaluation = evaluate_table(pipeline, table, get_inference_options(source), options)
    evaluation = replace(evaluation, diagnostics=[*list_model_notices(pipeline), *evaluation.diagnostics])
    requested = evaluation if is_importance_requested else replace(evaluation, importance=[], effects=[])
    if plot:
        from mlpcli.reports.evaluation import plot_evaluation

        plot_evaluation(requested, plot)
    if report:
        from mlpcli.reports.page import write_evaluation_report

        write_evaluation_report(pipeline, evaluation, report)
    return requested
