"""A table in memory, with the role of each column decided."""

from dataclasses import dataclass

from mlpcli.nn import Array
from mlpcli.spec.training import TrainingSpec
from mlpcli.tables.loading import Column
from mlpcli.training.dataset.targets import Targets


@dataclass(frozen=True, eq=False)
class Dataset:
    inputs: tuple[Column, ...]
    targets: Targets
    settings: TrainingSpec
    """With the table's own names for the columns, and with the group and time columns that were detected"""
    weights: Array | None = None
    groups: Array | None = None
    """A code [rows] for each value of `settings.group`"""
    times: Column | None = None
    validation_row_count: int = 0
    """The last rows, which come from a validation table"""

    def __len__(self) -> int:
        return len(self.targets.values)
