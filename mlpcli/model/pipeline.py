"""A complete, immutable model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from mlpcli.encoders.identity import IdentityEncoder
from mlpcli.encoders.table import TableEncoder
from mlpcli.model.ensemble import Ensemble, Member
from mlpcli.model.heads import AnyHead, ClassificationHead, IdentityHead, RegressionHead
from mlpcli.model.intervals import IntervalModel
from mlpcli.model.training_summary import TrainingSummary
from mlpcli.nn import Array
from mlpcli.nn.layer import DenseLayer
from mlpcli.nn.network import MLP
from mlpcli.spec.schema import Spec

_TILE_VALUES = 1 << 18  # of the widest matrix: enough to amortize Python's overhead, and small enough for the cache
_MIN_TILE_ROWS = 2048  # with fewer, a wide layer is limited by loading its weights
_UFUNC_BUFFER_SIZE = 256


@dataclass(frozen=True)
class Provenance:
    weight_sources: tuple[str, ...]
    """For each layer, where its weights come from"""
    is_random: bool = False
    """Whether some weights were drawn by an initializer"""
    paths: tuple[Path, ...] = ()
    """The files that the model was read from"""


@dataclass(frozen=True, eq=False)
class Pipeline:
    spec: Spec
    """Without weights"""
    encoder: TableEncoder | IdentityEncoder
    ensemble: Ensemble
    head: AnyHead
    provenance: Provenance
    training: TrainingSummary | None = None
    intervals: IntervalModel | None = None

    @classmethod
    def from_network(cls, network: MLP, spec: Spec, provenance: Provenance) -> Pipeline:
        """Wrap a plain `network`, with the inputs and classes that `spec` names."""
        inputs = tuple(spec.inputs) if isinstance(spec.inputs, list) else network.layers[0].inputs
        encoder = IdentityEncoder(inputs, tuple(spec.fill_missing or ()))
        head: AnyHead = IdentityHead(network.layers[-1].size)
        if spec.classes:
            head = ClassificationHead(
                tuple(spec.classes), positive_index=int(spec.training.positive != spec.classes[0])
            )
        return cls(spec, encoder, Ensemble((Member(network),)), head, provenance)

    @property
    def layers(self) -> list[DenseLayer]:
        """The layers of the first member."""
        return self.ensemble.members[0].network.layers

    @property
    def layer_sizes(self) -> list[int]:
        return [self.layers[0].inputs, *(layer.size for layer in self.layers)]

    @property
    def parameter_count(self) -> int:
        return self.ensemble.parameter_count

    @property
    def inputs(self) -> int | tuple[str, ...]:
        return self.encoder.inputs

    @property
    def input_count(self) -> int:
        return self.inputs if isinstance(self.inputs, int) else len(self.inputs)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.head.classes if isinstance(self.head, ClassificationHead) else ()

    @cached_property
    def output_count(self) -> int:
        return len(self.head.output_names)

    @property
    def output_dtype(self) -> str:
        return "float64" if isinstance(self.head, RegressionHead) else self.spec.dtype

    @cached_property
    def tile_rows(self) -> int:
        width = max(*self.layer_sizes, self.ensemble.projection_matrix.shape[1])
        return max(_TILE_VALUES // width, min(_MIN_TILE_ROWS, 8 * _TILE_VALUES // width), 1)

    def iterate_features(self, compact: Array) -> Iterator[tuple[slice, Array]]:
        """Yield row slices of `compact` [rows, compact values] with their features, in tiles that fit the cache."""
        count = -(-len(compact) // self.tile_rows)
        for index in range(count):
            rows = slice(len(compact) * index // count, len(compact) * (index + 1) // count)
            yield rows, self.encoder.expand(compact[rows]).astype(self.spec.dtype, copy=False)

    def decode_projection(self, projection: Array) -> Array:
        """Return the outputs [rows, outputs] for a result of `ensemble.project`, which is overwritten."""
        return self.head.decode(self.ensemble.average(projection, self.head.convert_member_outputs))

    @np.errstate(all="ignore")
    def compute_outputs(self, compact: Array, out: Array | None = None) -> Array:
        """Return the outputs [rows, outputs] for `compact` [rows, compact values], in `out` if it is given."""
        if out is None:
            out = np.empty((len(compact), self.output_count), self.output_dtype, order="F")
        if len(compact) > _UFUNC_BUFFER_SIZE:
            np.setbufsize(_UFUNC_BUFFER_SIZE)  # or NumPy copies a broadcast bias in full; errstate restores it
        for rows, features in self.iterate_features(compact):
            out[rows] = self.decode_projection(self.ensemble.project(features))
        return out
