"""What `train` shows: its progress, how it read each column, and its score."""

from collections import defaultdict
from typing import Any

from mlpcli.api.evaluate import compute_threshold_table
from mlpcli.api.train import EpochRecord, TrainingResult, summarize_columns
from mlpcli.cli.views.console import print_line
from mlpcli.cli.views.grid import print_grid
from mlpcli.cli.views.progress import ProgressBar
from mlpcli.cli.views.scores import create_score_document, print_columns, print_scores
from mlpcli.cli.views.thresholds import create_threshold_document, print_thresholds
from mlpcli.common.formatting import format_count, format_names

_MAX_LISTED_COLUMNS = 40


class TrainingProgressBar(ProgressBar):
    def update_epoch(self, record: EpochRecord, member_count: int) -> None:
        text = f"epoch {record.epoch}, loss {record.loss:.4f}"
        if record.validation_loss is not None:
            text += f", validation loss {record.validation_loss:.4f}"
        self.update(f"member {record.member_index + 1}/{member_count}, {text}" if member_count > 1 else text, None)


def print_training(result: TrainingResult) -> None:
    pipeline, summary = result.pipeline, result.summary
    _print_input_columns(result)
    member_count, sizes = len(pipeline.ensemble.members), "-".join(map(str, pipeline.layer_sizes))
    networks = f"{member_count} networks" if member_count > 1 else "a network"
    table = f"{format_count(summary.row_count, 'row')} and {format_count(pipeline.input_count, 'column')}"
    print_line(f"Trained {networks} of {sizes} on {table}.")
    if summary.split:
        print_line(f"Scored on {format_count(summary.scored_row_count, 'held-out row')}: {summary.split_description}.")
    else:
        print_line(f"Training ran for {format_count(max(one.best_epoch for one in result.histories), 'epoch')}.")
        print_line("No rows were held out, so this is the score on the training rows; it says nothing of new rows.")
    print_line()
    print_scores(result.scores, "validation" if summary.split else "training")
    if summary.split:
        print_thresholds(result.predictions, compute_threshold_table(result.predictions))


def create_training_document(result: TrainingResult) -> dict[str, Any]:
    """Return the JSON output. Without held-out rows, `split` is null and the scores are under `training`."""
    summary = result.summary
    document: dict[str, Any] = {
        "rows": summary.row_count,
        "split": summary.split,
        "scored_rows": summary.scored_row_count,
    }
    document |= create_score_document(summary.scores)
    if summary.split:
        document |= create_threshold_document(result.predictions, compute_threshold_table(result.predictions))
    else:
        document["training"] = create_score_document(result.scores)
    return document | {"columns": summarize_columns(result.pipeline)}


def _print_input_columns(result: TrainingResult) -> None:
    columns = summarize_columns(result.pipeline)
    if len(columns) <= _MAX_LISTED_COLUMNS:
        print_columns(columns)
    else:
        names = defaultdict(list)
        for column in columns:
            names["categories" if column.encoding[0].isdigit() else column.encoding.partition(", ")[0]].append(
                column.name
            )
        print_grid(
            ["read as", "columns"], [[kind, format_names(group, 4)] for kind, group in names.items()], left={0, 1}
        )
    print_line()
