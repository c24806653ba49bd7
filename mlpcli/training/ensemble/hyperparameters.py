"""The spec's `training` section, with a default for each key that it omits."""

import math
from copy import replace
from dataclasses import dataclass

from msgspec.structs import asdict

from mlpcli.spec.schema import Spec
from mlpcli.spec.training import CandidateSpec, TrainingSpec

MIN_ROWS_FOR_SPLIT = 20

_LEARNING_RATES = {"adamw": 0.003, "sgd": 0.02, "muon": 0.008}
_WEIGHT_DECAYS = {"adamw": 0.05, "sgd": 0.0, "muon": 0.05}
_VALIDATION_FRACTION = 0.15
_DEFAULT_EPOCHS, _MIN_STEPS = 200, 2000
_DEFAULT_PATIENCE, _MIN_PATIENCE = 12, 3
_MIN_PATIENCE_STEPS, _MAX_PATIENCE_STEPS = 400, 2000


@dataclass(frozen=True)
class Hyperparameters:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    patience: int


def resolve_hyperparameters(settings: TrainingSpec, row_count: int) -> Hyperparameters:
    """Return the hyperparameters of `settings` for a table of `row_count` rows."""
    batch_size = settings.batch_size or min(256, max(32, row_count // 32 // 16 * 16))
    epoch_steps = math.ceil(row_count / batch_size)
    patience_steps = min(max(_DEFAULT_PATIENCE * epoch_steps, _MIN_PATIENCE_STEPS), _MAX_PATIENCE_STEPS)
    return Hyperparameters(
        epochs=settings.epochs or max(_DEFAULT_EPOCHS, math.ceil(_MIN_STEPS / epoch_steps)),
        batch_size=batch_size,
        learning_rate=settings.learning_rate or _LEARNING_RATES[settings.optimizer],
        weight_decay=_WEIGHT_DECAYS[settings.optimizer] if settings.weight_decay is None else settings.weight_decay,
        patience=settings.patience or max(_MIN_PATIENCE, math.ceil(patience_steps / epoch_steps)),
    )


def resolve_folds(settings: TrainingSpec, row_count: int) -> tuple[float, int]:
    """Return the fraction of the rows that each fold holds out, and the number of folds."""
    default = _VALIDATION_FRACTION if row_count >= MIN_ROWS_FOR_SPLIT else 0.0
    return default if settings.validation is None else settings.validation, settings.ensemble


def resolve_candidates(spec: Spec) -> list[Spec]:
    """Return the spec of each of the `candidates` of `spec`, or with none only `spec` itself."""
    return [_apply_candidate(spec, candidate) for candidate in spec.training.candidates or [CandidateSpec()]]


def _apply_candidate(spec: Spec, candidate: CandidateSpec) -> Spec:
    overrides = {key: value for key, value in asdict(candidate).items() if value is not None}
    size, (*hidden, last) = overrides.pop("hidden_size", None), spec.layers
    layers = [*(replace(layer, size=size or layer.size) for layer in hidden), last]
    return replace(spec, layers=layers, training=replace(spec.training, **overrides))
