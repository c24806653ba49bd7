"""The keys of a spec's `training` section."""

from typing import Annotated, Literal

from msgspec import Meta

from mlpcli.spec.fields import Count, Fraction, Name, Names, NonNegativeNumber, PositiveNumber, Section

_Shrinkage = Annotated[float, Meta(description="a number from 0 to 100", ge=0, le=100)]
_GateMode = Annotated[Literal["sparse", "dense"], Meta(description="sparse or dense")]
_Scale = Annotated[float, Meta(description="a number from 0.001 to 100", ge=0.001, le=100)]


class CandidateSpec(Section, frozen=True):
    """training keys to override, such as {column_dropout: 0.2}"""

    hidden_size: Count | None = None
    learning_rate: PositiveNumber | None = None
    weight_decay: NonNegativeNumber | None = None
    bin_scale: _Scale | None = None
    gates: _GateMode | None = None
    gate_shrinkage: _Shrinkage | None = None
    column_dropout: Fraction | None = None


class TrainingSpec(Section, frozen=True):
    """settings for train, such as {epochs: 100, learning_rate: 0.003}"""

    target: Annotated[Name | Names, Meta(description="the column to predict, or a list of them")] | None = None
    log_target: Annotated[bool, Meta(description="true to fit the target's logarithm, or false")] = False
    categorical: Annotated[Names, Meta(description="a list of the columns whose numbers are categories")] | None = None
    text: Annotated[Names, Meta(description="a list of the columns that hold free text")] | None = None
    group: Annotated[Name, Meta(description="the column whose groups of rows are held out together")] | None = None
    time: Annotated[Name, Meta(description="the column by which the latest rows are held out")] | None = None
    split: Annotated[Literal["random"], Meta(description="random, to hold out random rows")] | None = None
    weight: Annotated[Name, Meta(description="the column that holds each row's sample weight")] | None = None
    positive: Annotated[Name, Meta(description="the positive class of two")] | None = None
    time_limit: Annotated[PositiveNumber, Meta(description="a number of seconds above 0")] | None = None
    epochs: Count | None = None
    batch_size: Count | None = None
    optimizer: Annotated[Literal["adamw", "sgd", "muon"], Meta(description="adamw, sgd or muon")] = "adamw"
    learning_rate: PositiveNumber | None = None
    learning_rate_drops: Annotated[int, Meta(description="an integer from 0 to 5", ge=0, le=5)] = 0
    momentum: Fraction = 0.9
    weight_decay: NonNegativeNumber | None = None
    patience: Count | None = None
    monitor: Annotated[Literal["loss", "brier"], Meta(description="loss or brier")] = "loss"
    validation: Fraction | None = None
    bins: Annotated[int, Meta(description="an integer from 0 to 256", ge=0, le=256)] = 0
    bin_scale: _Scale = 1.0
    gates: _GateMode = "sparse"
    gate_shrinkage: _Shrinkage = 1.0
    column_dropout: Fraction = 0.0
    shortcut: Annotated[bool, Meta(description="true to add a linear path to the output, or false")] = False
    ensemble: Annotated[int, Meta(description="an integer from 1 to 100", ge=1, le=100)] = 1
    candidates: (
        Annotated[list[CandidateSpec], Meta(description="a list of 1 to 20 mappings", min_length=1, max_length=20)]
        | None
    ) = None
    compress: Annotated[bool, Meta(description="true to merge and prune the trained networks, or false")] = False

    @property
    def targets(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target or []
