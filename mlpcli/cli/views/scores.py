"""Scores beside their baseline, and the table of input columns."""

from collections.abc import Mapping, Sequence

from mlpcli.api.inspect import ColumnSummary, Score
from mlpcli.cli.views.grid import print_grid
from mlpcli.common.formatting import format_number


def print_scores(scores: Mapping[str, Score], heading: str) -> None:
    rows = [
        [name, format_number(score.value), f"{float(f'{score.standard_error:.2g}'):g}", format_number(score.baseline)]
        for name, score in scores.items()
    ]
    print_grid(["metric", heading, "+/-", "baseline"], rows, left={0})


def create_score_document(scores: Mapping[str, Score]) -> dict[str, dict[str, float]]:
    """Return the keys of the JSON output that hold `scores`."""
    return {
        "metrics": {name: score.value for name, score in scores.items()},
        "spread": {name: score.standard_error for name, score in scores.items()},
        "baseline": {name: score.baseline for name, score in scores.items()},
    }


def print_columns(columns: Sequence[ColumnSummary]) -> None:
    rows = [[column.name, column.encoding, str(column.feature_count)] for column in columns]
    print_grid(["column", "read as", "inputs"], rows, left={0, 1})
