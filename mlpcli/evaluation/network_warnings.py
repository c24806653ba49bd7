"""Likely mistakes in a network's design, and problems that show in its values."""

from collections.abc import Iterator, Sequence

from mlpcli.evaluation.activation_statistics import LayerStatistics
from mlpcli.nn.network import MLP
from mlpcli.nn.normalization.layer import LayerNormalization

_MIN_ROWS_FOR_DEAD_UNITS = 20  # on fewer, a healthy unit is often inactive for every row
_MAX_DEAD_FRACTION = 0.5
_MAX_SATURATED_FRACTION = 0.3
_MAX_SCALE_RATIO = 1e3


def find_design_problems(network: MLP) -> Iterator[str]:
    """Yield a warning for each part of `network` that is unlikely to be intended, whatever its weights are."""
    *hidden, last = network.layers
    for number, layer in enumerate(network.layers, 1):
        if isinstance(layer.norm, LayerNormalization) and layer.size <= 2:
            remainder = "nothing of its input" if layer.size == 1 else "only which of its two units is larger"
            yield f"layer {number}: layer normalization keeps {remainder}; use it on a wider layer"
    for number, layer in enumerate(hidden, 1):
        if layer.activation.is_row_wise:
            yield f"layer {number}: {layer.activation} in a hidden layer makes its units compete; try relu"
        if layer.activation.name == "linear" and (layer.norm is None or layer.norm.is_affine):
            yield f"layer {number} is linear, so it and layer {number + 1} can do no more than one layer would"
    if last.activation.is_row_wise and last.size == 1:
        yield f"{last.activation} over one unit gives the same output for every row; use sigmoid"
    if last.activation.name == "relu":
        yield "relu on the output can never be negative, and stops learning where it is 0; linear is usual"


def find_activation_problems(layers: Sequence[LayerStatistics]) -> list[str]:
    """Report the first hidden layer with each problem, since later layers only inherit it."""
    problems: dict[str, str] = {}
    for number, statistics in enumerate(layers[:-1], 1):
        dead, saturated, found = statistics.dead_fraction or 0, statistics.saturated_fraction or 0, {}
        if statistics.row_count >= _MIN_ROWS_FOR_DEAD_UNITS and dead > _MAX_DEAD_FRACTION:
            found["dead"] = f"{dead:.0%} of its units are dead"
        if saturated > _MAX_SATURATED_FRACTION:
            found["saturated"] = f"{saturated:.0%} of its values are saturated"
        if statistics.signal < layers[0].signal / _MAX_SCALE_RATIO:
            found["vanished"] = "the signal has vanished, so all rows look alike from here on"
        if statistics.standard_deviation > _MAX_SCALE_RATIO * layers[0].standard_deviation:
            found["exploded"] = "its values have exploded"
        problems = {kind: f"layer {number}: {text}" for kind, text in found.items()} | problems
    return sorted(problems.values())
