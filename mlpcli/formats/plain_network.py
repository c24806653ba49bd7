"""Conversion of a trained model to one plain network on the raw columns, by folding in its scaling."""

from copy import replace

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import quote_value
from mlpcli.encoders.features import ValueFeature
from mlpcli.encoders.numeric import NumericEncoder
from mlpcli.encoders.table import TableEncoder
from mlpcli.model.builder import describe_network
from mlpcli.model.heads import ClassificationHead, RegressionHead
from mlpcli.model.pipeline import Pipeline
from mlpcli.nn import Array
from mlpcli.nn.layer import DenseLayer
from mlpcli.nn.network import MLP
from mlpcli.spec.schema import Spec
from mlpcli.spec.training import TrainingSpec

# With a mean of more standard deviations than this, float32 would lose two digits to cancellation.
_MAX_FLOAT32_OFFSET = 100.0
_MAX_FLOAT32_SCALE = 1e20


def to_plain_network(pipeline: Pipeline) -> tuple[MLP, Spec]:
    """Return a network that maps raw columns to the outputs of `pipeline`, and its spec without weights."""
    encoder, head, (member, *other_members) = pipeline.encoder, pipeline.head, pipeline.ensemble.members
    if not isinstance(encoder, TableEncoder):
        return member.network, pipeline.spec
    if other_members or member.shortcut is not None:
        raise _create_error("it is an ensemble" if other_members else "it has a linear path around its hidden layers")
    centers, scales = _get_input_scaling(encoder)
    offsets, magnitudes = centers * scales, scales[scales > 0]
    if isinstance(head, RegressionHead):
        offsets, magnitudes = (
            np.append(offsets, np.divide(head.centers, head.scales)),
            np.append(magnitudes, head.scales),
        )
    fits_float32 = (abs(offsets) < _MAX_FLOAT32_OFFSET).all() and (
        abs(np.log(magnitudes)) < np.log(_MAX_FLOAT32_SCALE)
    ).all()
    dtype = pipeline.spec.dtype if fits_float32 else "float64"

    layers = [_copy_layer(layer, "float64") for layer in member.network.layers]
    weights = np.zeros((len(encoder.columns), layers[0].size))
    weights[encoder.feature_columns] = layers[0].weights
    weights *= scales[:, None]
    layers[0] = _copy_layer(layers[0], "float64", weights, _get_bias(layers[0]) - centers @ weights)
    if isinstance(head, RegressionHead):
        layers[-1:] = _fold_target_scaling(layers[-1], head)
    network = MLP(_copy_layer(layer, dtype) for layer in layers)

    is_first_positive = isinstance(head, ClassificationHead) and head.positive_index == 0
    training = TrainingSpec(positive=pipeline.classes[0] if is_first_positive else None)
    return network, describe_network(network, replace(pipeline.spec, layers=[], dtype=dtype, seed=0, training=training))


def _get_input_scaling(encoder: TableEncoder) -> tuple[Array, Array]:
    """Return each column's center and scale [columns]."""
    signals = []
    for column in encoder.columns:
        if type(column) is not NumericEncoder or column.features not in ((), (ValueFeature(),)):
            raise _create_error(f"the column {quote_value(column.name)} is encoded as: {column.describe()}")
        signals.append(column.signals[0])
    return np.array([signal.center for signal in signals]), np.array([signal.scale for signal in signals])


def _fold_target_scaling(last: DenseLayer, head: RegressionHead) -> list[DenseLayer]:
    if head.is_logarithmic:
        raise _create_error("it predicts the logarithm of its target")
    if len(set(head.is_non_negative)) > 1:
        raise _create_error("it clips only some of its targets at 0")
    scales, activation = np.array(head.scales), "relu" if any(head.is_non_negative) else "linear"
    if last.activation.name != "linear" or last.norm:
        weights, bias, previous = np.diag(scales), np.array(head.centers), [last]
    else:
        weights, bias, previous = last.weights * scales, _get_bias(last) * scales + head.centers, []
    return [*previous, DenseLayer(len(weights), last.size, activation, weights=weights, bias=bias, dtype="float64")]


def _get_bias(layer: DenseLayer) -> Array:
    return np.zeros(layer.size) if layer.bias is None else layer.bias


def _copy_layer(layer: DenseLayer, dtype: str, weights: Array | None = None, bias: Array | None = None) -> DenseLayer:
    weights, bias = layer.weights if weights is None else weights, layer.bias if bias is None else bias
    return DenseLayer(
        len(weights),
        layer.size,
        layer.activation.choice,
        weights=weights,
        bias=False if bias is None else bias,
        norm=layer.norm.choice if layer.norm else None,
        norm_state=layer.norm.state if layer.norm else None,
        dtype=dtype,
    )


def _create_error(reason: str) -> MlpError:
    return MlpError(
        f"a spec cannot describe this model, because {reason}",
        expected="a single network, trained from a spec on numeric columns with no missing cells",
        hint="export to .safetensors or .onnx",
    )
