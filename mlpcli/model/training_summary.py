"""What a model file records about training."""

from typing import Literal

from msgspec import Struct, field

type SplitKind = Literal["random", "group", "time", "file"]


class Score(Struct, frozen=True):
    value: float
    standard_error: float = field(name="spread")
    baseline: float


class TrainingSummary(Struct, frozen=True, omit_defaults=True):
    targets: tuple[str, ...]
    baseline: tuple[float, ...]
    """The frequency of each class, or the mean of each target"""
    row_count: int = field(name="rows")
    fingerprint: str
    """A hash of the training rows, by which `evaluate` recognizes them"""
    split: SplitKind | None = None
    """None if no rows were held out, or if the file does not record it"""
    split_description: str = ""
    scored_row_count: int = field(default=0, name="scored_rows")
    scores: dict[str, Score] = {}
    """On held-out rows"""
    mean_outputs: tuple[float, ...] = ()
    """The model's mean outputs on the training rows; empty if unknown"""
    column_factors: tuple[tuple[float, ...], ...] = ()
    """[factors, input columns]: a low-rank root of the columns' rank correlation; empty if unknown"""
