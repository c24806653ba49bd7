"""What `evaluate` shows."""

from typing import Any

import numpy as np

from mlpcli.api.evaluate import ClassPredictions, Evaluation
from mlpcli.cli.views.console import print_line
from mlpcli.cli.views.grid import print_grid
from mlpcli.cli.views.scores import create_score_document, print_scores
from mlpcli.cli.views.thresholds import create_threshold_document, print_thresholds
from mlpcli.common.formatting import format_count, format_names, format_number

_MAX_MATRIX_CLASSES = 12
_MAX_LISTED_ERRORS = 15


def print_evaluation(evaluation: Evaluation) -> None:
    rows = format_count(evaluation.row_count, "row")
    print_line(
        f"{format_names(evaluation.targets)} on {rows}. The baseline predicts {evaluation.baseline_description}."
    )
    print_line()
    print_scores(evaluation.scores, "model")
    if isinstance(evaluation.predictions, ClassPredictions):
        print_line()
        _print_confusion(evaluation.predictions.confusion_matrix, evaluation.classes)
    print_thresholds(evaluation.predictions, evaluation.thresholds)
    if evaluation.intervals:
        print_line()
        intervals = [
            [f"{score.level:g}", f"{score.coverage:.3f}", format_number(score.mean_width)]
            for score in evaluation.intervals
        ]
        print_grid(["interval", "coverage", "mean width"], intervals, left={0})
    if evaluation.importance:
        print_line()
        increases = [[entry.column, format_number(entry.error_increase)] for entry in evaluation.importance]
        print_grid(["shuffled column", f"rise in {evaluation.error_name}"], increases, left={0})
    if evaluation.drift:
        print_line()
        print_grid(
            ["drifted column", "psi"], [[entry.column, f"{entry.psi:.2f}"] for entry in evaluation.drift], left={0}
        )


def create_evaluation_document(evaluation: Evaluation) -> dict[str, Any]:
    """Return the JSON output."""
    document: dict[str, Any] = {"rows": evaluation.row_count, **create_score_document(evaluation.scores)}
    if isinstance(evaluation.predictions, ClassPredictions):
        document |= {"classes": evaluation.classes, "confusion": evaluation.predictions.confusion_matrix.tolist()}
    document |= create_threshold_document(evaluation.predictions, evaluation.thresholds)
    if evaluation.intervals:
        document["intervals"] = evaluation.intervals
    if evaluation.importance:
        document["importance"] = {entry.column: entry.error_increase for entry in evaluation.importance}
    return document | {"drift": {entry.column: entry.psi for entry in evaluation.drift}}


def _print_confusion(counts: Any, classes: list[str]) -> None:
    if len(classes) <= _MAX_MATRIX_CLASSES:
        rows = [[name, *(f"{count:,.0f}" for count in row)] for name, row in zip(classes, counts.tolist(), strict=True)]
        print_grid(["actual \\ predicted", *classes], rows, left={0})
        return
    errors = [pair for pair in np.argwhere(counts).tolist() if pair[0] != pair[1]]
    errors = sorted(errors, key=lambda pair: -counts[*pair])[:_MAX_LISTED_ERRORS]
    if rows := [
        [classes[actual], classes[predicted], f"{counts[actual, predicted]:,.0f}"] for actual, predicted in errors
    ]:
        print_grid(["actual", "predicted", "rows"], rows, left={0, 1})
        print_line(("these are the most frequent errors; --format json and --plot have the whole matrix", "dim"))
