"""The threshold table of a classifier with two classes."""

from collections.abc import Sequence
from typing import Any

from mlpcli.api.evaluate import ClassPredictions, LabeledPredictions, ThresholdScore
from mlpcli.cli.views.console import print_line
from mlpcli.cli.views.grid import print_grid
from mlpcli.common.formatting import quote_value


def print_thresholds(predictions: LabeledPredictions, table: Sequence[ThresholdScore]) -> None:
    """Print `table` after a blank line, unless it is empty."""
    if not table or not isinstance(predictions, ClassPredictions):
        return
    print_line()
    print_line(f"--threshold flags a row as {quote_value(predictions.positive_class)} from that probability up:")
    rows = [
        [
            f"{score.threshold}",
            f"{score.flagged_count:,}",
            f"{score.precision:.3f}" if score.flagged_count else "-",
            f"{score.recall:.3f}",
            f"{score.lift:.2f}" if score.flagged_count else "-",
            f"{score.f1:.3f}",
            ", ".join(["best f1"] * score.is_best + ["used above"] * (score.threshold == predictions.threshold)),
        ]
        for score in table
    ]
    print_grid(["threshold", "flagged", "precision", "recall", "lift", "f1", ""], rows, left={0, 6})


def create_threshold_document(predictions: LabeledPredictions, table: Sequence[ThresholdScore]) -> dict[str, Any]:
    """Return the keys of the JSON output that a classifier with two classes adds."""
    if not isinstance(predictions, ClassPredictions) or len(predictions.head.classes) != 2:
        return {}
    return {"positive": predictions.positive_class, "thresholds": table}
