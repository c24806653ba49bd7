"""Checks that a spec suits the targets, and fits its head."""

import numpy as np

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.formatting import format_count, format_names, quote_value
from mlpcli.common.statistics import compute_mean_and_std
from mlpcli.model.heads import ClassificationHead, RegressionHead
from mlpcli.nn import Array
from mlpcli.nn.activations import get_activation
from mlpcli.spec.schema import Spec
from mlpcli.tables.categories import UNKNOWN, CategoryLookup
from mlpcli.training.dataset.targets import Targets


def check_trainable(spec: Spec) -> None:
    """Raise an error if `spec` cannot be trained on any table."""
    if spec.has_weights:
        raise MlpError(
            "the spec already holds weights, which training would replace",
            hint="remove `weights` to train from the start, or score them with `mlp evaluate`",
        )
    if spec.layers[-1].dropout:
        raise MlpError("dropout on the last layer would drop predictions", hint="use it only in hidden layers")


def fit_head(spec: Spec, targets: Targets, rows: Array, weights: Array | None) -> ClassificationHead | RegressionHead:
    """Return the head for the last layer of `spec`, from the training `rows` of `targets` and `weights`."""
    if targets.classes:
        _check_class_count(spec, targets.classes)
        return ClassificationHead(targets.classes, targets.label_type, _find_positive_class(spec, targets, rows))
    if spec.training.positive:
        raise MlpError(t"{Option('positive')} needs a classifier of two classes", found="regression")
    is_logarithmic = spec.training.log_target
    values = np.log(targets.values[rows]) if is_logarithmic else targets.values[rows]
    centers, scales = _compute_scaling(spec, values, None if weights is None else weights[rows])
    is_non_negative = tuple((targets.values[rows].min(axis=0) >= 0).tolist())
    return RegressionHead(
        targets.names, tuple(centers.tolist()), tuple(scales.tolist()), is_logarithmic, is_non_negative, targets.formats
    )


def _find_positive_class(spec: Spec, targets: Targets, rows: Array) -> int:
    """The class that the settings name, or else the rarer one."""
    if (name := spec.training.positive) is None:
        counts = np.bincount(targets.values[rows], minlength=2)
        return int(len(targets.classes) > 2 or counts[1] <= counts[0])
    if len(targets.classes) != 2:
        raise MlpError(t"{Option('positive')} needs a classifier of two classes", found=str(len(targets.classes)))
    if (index := CategoryLookup(targets.classes).get_code(name)) == UNKNOWN:
        expected = format_names(targets.classes)
        raise MlpError(t"{Option('positive')} is not one of the classes", expected=expected, found=quote_value(name))
    return index


def _check_class_count(spec: Spec, classes: tuple[str, ...]) -> None:
    last = spec.layers[-1]
    activation = get_activation(last.activation)
    if not (last.size == len(classes) if activation.is_row_wise else (last.size, len(classes)) == (1, 2)):
        raise MlpError(
            f"the last layer does not suit {len(classes)} classes, {format_names(classes, 6)}",
            found=format_count(last.size, f"{activation} unit"),
            hint=f"end the spec with {{size: {len(classes)}, activation: softmax}}",
        )


def _compute_scaling(spec: Spec, values: Array, weights: Array | None) -> tuple[Array, Array]:
    """A last layer that is not linear was chosen for its range, so that range is preserved."""
    activation = get_activation(spec.layers[-1].activation)
    (low, high), (centers, scales) = activation.bounds, compute_mean_and_std(values, weights)
    if values.min() < low or values.max() > high:
        raise MlpError(
            f"a last layer of {activation} cannot reach the targets",
            expected=f"values from {low:g} to {high:g}",
            found=f"{values.min():g} to {values.max():g}",
            hint="end the spec with a linear layer",
        )
    if activation.name != "linear":
        centers, scales = 0 * centers, np.hypot(centers, scales) if high == np.inf else np.ones_like(scales)
    return centers, np.where(scales > 0, scales, 1)
