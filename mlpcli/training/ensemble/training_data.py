"""The input and the output of fitting an ensemble."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlpcli.encoders.expansion import FeatureExpansion
from mlpcli.model.ensemble import Ensemble
from mlpcli.model.heads import Head
from mlpcli.nn import Array
from mlpcli.nn.losses import CROSS_ENTROPY, SQUARED_ERROR, Loss
from mlpcli.spec.schema import Spec

_CHUNK_VALUES = 1 << 18
_MIN_CHUNK_ROWS = 256


@dataclass(frozen=True, eq=False)
class TrainingData:
    spec: Spec
    expansion: FeatureExpansion
    head: Head
    compact: Array
    """[rows, compact values]"""
    targets: Array
    """Class indices [rows], or standardized values [rows, targets]"""
    weights: Array | None
    """[rows], with a mean of 1"""

    @property
    def loss(self) -> Loss:
        return CROSS_ENTROPY if self.spec.classes else SQUARED_ERROR

    def expand_rows(self, rows: Array) -> Array:
        """Return the features [rows, features] of `rows`."""
        return self.expansion.expand(self.compact.take(rows, axis=0)).astype(self.spec.dtype, copy=False)

    def split_rows(self, rows: Array, multiple: int = 1) -> Iterator[Array]:
        """Yield `rows` in chunks of a `multiple` of rows, whose features fit in the CPU's cache."""
        width = max(len(self.expansion), *(layer.size for layer in self.spec.layers))
        size = -(-max(_MIN_CHUNK_ROWS, _CHUNK_VALUES // width) // multiple) * multiple
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def get_dense_targets(self, rows: Array) -> Array:
        """Return the targets of `rows` in the shape of the last layer."""
        targets, size = self.targets[rows], self.spec.layers[-1].size
        if self.spec.classes:  # a single sigmoid unit stands for the second class
            targets = (targets == np.arange(size)[:, None] + (size == 1)).T
        return np.asarray(targets, self.spec.dtype, order="F")


class EpochRecord(NamedTuple):
    member_index: int
    epoch: int
    loss: float
    validation_loss: float | None = None
    validation_score: float | None = None
    """The accuracy, or for regression r2"""


class MemberHistory(NamedTuple):
    epochs: list[EpochRecord]
    best_epoch: int
    """0 if the initial weights were the best"""


@dataclass(frozen=True)
class Budget:
    cpu_count: int
    deadline: float | None = None
    """By `time.monotonic`, when fitting must have ended"""
    on_epoch: Callable[[EpochRecord, int], None] = lambda record, member_count: None


@dataclass(frozen=True, eq=False)
class EnsembleFit:
    ensemble: Ensemble
    """On all the features of the expansion"""
    histories: list[MemberHistory]
    held_out_rows: Array
    held_out_outputs: Array
    """[held-out rows, outputs]: what `Head.decode` takes, from weights and choices that did not see those rows"""
    is_converged: bool
    """False if training was still improving when it stopped"""
    candidate_weights: Array
    """[candidates]: their weights in the blend"""
    candidate_epochs: list[int]
    """For each candidate, the mean of its members' best epochs; 0 if it has no member"""
    is_timed_out: bool
    """Whether the deadline stopped a member that is kept, or left some of `ensemble` untrained"""
