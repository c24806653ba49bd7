"""The style, the labels and the saving of figures."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from mlpcli.common.files import open_atomic_output

BLUE, ORANGE, RED, GRAY = "#2a6fb0", "#e08214", "#c0392b", "#8a8f98"

_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "mlp",
}


@contextmanager
def open_figure(destination: Path | BinaryIO, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of `width` by `height` inches, and save it on exit: by a path's suffix, or to a stream as SVG."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, height), layout="constrained")
        yield figure
        if isinstance(destination, Path):
            with open_atomic_output(destination) as file:
                _save_figure(figure, file, destination.suffix.lower()[1:])
        else:
            _save_figure(figure, destination, "svg")


def format_label(text: str, max_length: int = 26) -> str:
    """Return `text` printable and truncated in the middle, since long names often differ only at the end."""
    text = "".join(character if character.isprintable() else " " for character in text)
    half = max_length // 2
    return text if len(text) <= max_length else f"{text[:half]}{_ELLIPSIS}{text[1 - half :]}"


def format_labels(texts: Sequence[str], max_length: int = 26) -> list[str]:
    """Return a distinct `format_label` for each of `texts`, which shows the middle of those that differ only there."""
    labels = [format_label(text, max_length) for text in texts]
    for label in [label for label, count in Counter(labels).items() if count > 1]:
        indices = [index for index, other in enumerate(labels) if other == label]
        head_length = max_length // 3
        positions = enumerate(zip(*(texts[index] for index in indices), strict=False))
        start = next((position for position, letters in positions if len(set(letters)) > 1), 0) - max_length // 5
        for index in indices if start > 0 else ():
            text, end = texts[index], start + max_length - head_length - 2
            middle = f"{text[: min(start, head_length)]}{_ELLIPSIS * (start > head_length)}{text[start:end]}"
            labels[index] = format_label(middle + _ELLIPSIS * (end < len(text)), max_length)
    counts = Counter(labels)
    return [label if counts[label] == 1 else f"{label} ({index + 1})" for index, label in enumerate(labels)]


def format_log_axis(axis: Any) -> None:
    """Label the logarithmic `axis` with plain numbers, since matplotlib's own labels need mathtext."""
    low, high = axis.get_view_interval()
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def _save_figure(figure: Figure, file: BinaryIO, file_format: str) -> None:
    figure.savefig(file, format=file_format, dpi=120, metadata={"Date": None} if file_format == "svg" else None)
