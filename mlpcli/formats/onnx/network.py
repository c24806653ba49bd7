"""The ONNX nodes of a layer."""

from mlpcli.formats.onnx.graph import Graph
from mlpcli.nn.layer import DenseLayer


def add_layer_nodes(graph: Graph, layer: DenseLayer, x: str, shortcut: str | None = None) -> str:
    """Add the nodes that apply `layer` to the tensor `x`, and return the name of their output.

    `shortcut` names a tensor [batch, size] that is added to the activation's input.
    """
    z = graph.MatMul(x, layer.weights) if layer.bias is None else graph.Gemm(x, layer.weights, layer.bias)
    if layer.norm:
        z = layer.norm.to_onnx(graph, z)
    if shortcut is not None:
        z = graph.Add(z, shortcut)
    return layer.activation.to_onnx(graph, z, layer.activation.parameter)
