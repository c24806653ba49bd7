"""What `train --plot` draws: each member's learning curves, and the epoch that was kept."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mlpcli.reports.figures import BLUE, GRAY, ORANGE, format_label, format_log_axis, open_figure
from mlpcli.training.ensemble.training_data import MemberHistory
from mlpcli.training.trainer import TrainingResult


def plot_learning_curves(result: TrainingResult, path: Path) -> None:
    """Write the loss and the validation score of each epoch of `result` to the image `path`."""
    histories, is_classifier = [one for one in result.histories if one.epochs], bool(result.pipeline.classes)
    has_validation = any(history.epochs[0].validation_loss is not None for history in histories)
    with open_figure(path, 10 if has_validation else 6, 4) as figure:
        loss_axes, *score_axes = all_axes = figure.subplots(1, 1 + has_validation, squeeze=False)[0]
        for history in histories:
            epochs, losses = zip(*((record.epoch, record.loss) for record in history.epochs), strict=True)
            loss_axes.plot(epochs, losses, color=GRAY, linewidth=1, label="training batches")
            if has_validation:
                _draw_validation_curve(loss_axes, history, "validation_loss")
                _draw_validation_curve(score_axes[0], history, "validation_score")
            else:  # a batch loss includes dropout and precedes the update, so it is not the loss of the saved model
                loss_axes.axvline(history.best_epoch, color=ORANGE, linewidth=1, label="epoch kept")

        training_losses = [record.loss for history in histories for record in history.epochs]
        if max(training_losses, default=0) > 10 * min(training_losses, default=0) > 0:
            loss_axes.set_yscale("log")
            format_log_axis(loss_axes.yaxis)
        handles = {label: handle for handle, label in zip(*loss_axes.get_legend_handles_labels(), strict=True)}
        loss_axes.legend(handles.values(), handles.keys())
        loss_axes.set_title("Cross-entropy" if is_classifier else "Loss on scaled targets")
        for axes in score_axes:
            axes.set_title("Validation accuracy" if is_classifier else "Validation r2")
        for axes in all_axes:
            axes.set_xlabel("epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        networks = f": a line for each of {len(histories)} networks" if len(histories) > 1 else ""
        figure.suptitle(f"Learning {format_label(', '.join(result.summary.targets), 60)}{networks}")


def _draw_validation_curve(axes: Axes, history: MemberHistory, field: str) -> None:
    epochs, values = np.array([(record.epoch, getattr(record, field)) for record in history.epochs], float).T
    is_kept = epochs == history.best_epoch
    axes.plot(epochs, values, color=BLUE, linewidth=1.3, label="validation")
    axes.plot(epochs[is_kept], values[is_kept], "o", color=ORANGE, zorder=3, label="epoch kept")
