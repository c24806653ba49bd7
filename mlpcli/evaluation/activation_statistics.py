"""Statistics of each layer's values on a table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from mlpcli.model.batch_reader import BatchReader, EncodedBatch
from mlpcli.nn import Array
from mlpcli.nn.layer import DenseLayer, LayerValues

_MIN_ACTIVE_SLOPE = 0.02  # a sigmoid is this flat beyond 3.9, and tanh beyond 2.6
_SAMPLE_SIZE = 20_000


@dataclass(frozen=True, eq=False)
class LayerStatistics:
    """Per-unit moments of a layer's values. Those of two batches combine with `+`."""

    layer: DenseLayer
    row_count: int
    means: Array
    squared_deviations: Array
    flat_counts: Array
    """The number of rows on which each unit's slope is near zero"""
    sample: Array
    """Some values of the first batch, for a histogram"""

    @classmethod
    @np.errstate(all="ignore")
    def from_values(cls, layer: DenseLayer, values: LayerValues) -> LayerStatistics:
        activation, y = layer.activation, values.y
        flat_counts = np.zeros(layer.size, np.int64)
        if activation.zero_slope_state:
            slope = activation.backward(np.ones_like(y), values.z, y, activation.parameter)
            flat_counts += (np.abs(slope, out=slope) < _MIN_ACTIVE_SLOPE).view(np.uint8).sum(axis=0, dtype=np.uint32)
        deviations = y - y[0]  # exactly zero for a constant unit
        deviations -= (shift := deviations.mean(axis=0))
        squares = np.einsum("ij,ij->j", deviations, deviations)
        if not (np.isfinite(squares).all() and squares.any()):  # squares of exploded or vanished values need float64
            squares = np.square(deviations, dtype=np.float64).sum(axis=0)
        sample = np.array(y[:: 1 + y.size // _SAMPLE_SIZE]).ravel()
        return cls(layer, len(y), (y[0] + shift).astype(np.float64), squares.astype(np.float64), flat_counts, sample)

    @np.errstate(all="ignore")
    def __add__(self, other: LayerStatistics) -> LayerStatistics:
        row_count, shift = self.row_count + other.row_count, other.means - self.means
        between = shift**2 * self.row_count * other.row_count / row_count
        return LayerStatistics(
            self.layer,
            row_count,
            self.means + shift * other.row_count / row_count,
            self.squared_deviations + other.squared_deviations + between,
            self.flat_counts + other.flat_counts,
            self.sample,
        )

    @property
    @np.errstate(all="ignore")
    def mean(self) -> float:
        return float(self.means.mean())

    @property
    @np.errstate(all="ignore")
    def standard_deviation(self) -> float:
        """Of all the layer's values."""
        return float(np.hypot(self.signal, self.means.std()))

    @property
    @np.errstate(all="ignore")
    def signal(self) -> float:
        """The standard deviation of a unit from row to row, as a root mean square over the units."""
        return float(np.sqrt(self.squared_deviations.mean() / self.row_count))

    @property
    def dead_fraction(self) -> float | None:
        """The fraction of units that are inactive on every row."""
        return (
            float(np.mean(self.flat_counts == self.row_count))
            if self.layer.activation.zero_slope_state == "dead"
            else None
        )

    @property
    def saturated_fraction(self) -> float | None:
        """The fraction of values that lie where the activation is flat."""
        is_saturating = self.layer.activation.zero_slope_state == "saturated"
        return float(self.flat_counts.mean() / self.row_count) if is_saturating else None


def compute_activation_statistics(
    reader: BatchReader, on_batch: Callable[[EncodedBatch], None] | None = None
) -> list[LayerStatistics]:
    """Return the statistics of each layer of the first member over `reader`, whose batches also go to `on_batch`."""
    pipeline = reader.pipeline
    member = pipeline.ensemble.members[0]

    def merge_layers(left: list[LayerStatistics], right: list[LayerStatistics]) -> list[LayerStatistics]:
        return list(map(add, left, right, strict=True)) if left else right

    def measure_batch(batch: EncodedBatch) -> tuple[EncodedBatch, list[LayerStatistics]]:
        traces = (member.trace(features) for _, features in pipeline.iterate_features(batch.compact))
        tiles = (list(map(LayerStatistics.from_values, pipeline.layers, trace, strict=True)) for trace in traces)
        return batch, reduce(merge_layers, tiles)

    total: list[LayerStatistics] = []
    for batch, statistics in reader.map_batches(measure_batch):
        total = merge_layers(total, statistics)
        if on_batch:
            on_batch(batch)
    return total
