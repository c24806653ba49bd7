"""A model to ONNX. The encoder, the layers and the head each add their own nodes."""

import json
from functools import reduce
from importlib.metadata import version

import numpy as np
from onnx import helper

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import format_names
from mlpcli.encoders.table import TableEncoder
from mlpcli.formats.onnx.graph import NAMES_KEY, Graph
from mlpcli.formats.onnx.network import add_layer_nodes
from mlpcli.model.ensemble import Member
from mlpcli.model.pipeline import Pipeline

_MAX_FILE_BYTES = 2**31 - 2**24


def encode_pipeline(pipeline: Pipeline) -> bytes:
    """Return the ONNX file of `pipeline`. A trained model has one graph input for each column."""
    dtype, head, members = pipeline.spec.dtype, pipeline.head, pipeline.ensemble.members
    if pipeline.parameter_count * np.dtype(dtype).itemsize > _MAX_FILE_BYTES:
        raise MlpError("one ONNX file holds at most 2 GB", hint="export to .safetensors")
    names = pipeline.encoder.inputs if isinstance(pipeline.encoder, TableEncoder) else ()
    if reserved := [name for name in names if name == "output" or (name == "prediction" and pipeline.classes)]:
        raise MlpError(
            f"the ONNX model needs the name {format_names(reserved)} for an output", hint="rename that column"
        )

    graph = Graph(dtype, names)
    features = pipeline.encoder.to_onnx(graph)
    outputs = [
        head.convert_member_outputs_in_onnx(
            graph, _add_member_nodes(graph, member, features), member.network.layers[-1]
        )
        for member in members
    ]
    if len(members) > 1:
        total_weight = sum(member.weight for member in members)
        outputs = [graph.Mul(y, member.weight / total_weight) for y, member in zip(outputs, members, strict=True)]
    y = head.decode_in_onnx(graph, reduce(graph.Add, outputs))
    graph.add_output("output", y, pipeline.output_dtype, pipeline.output_count)
    if pipeline.training and pipeline.classes:
        labels = graph.Gather(np.array(pipeline.classes, object), graph.ArgMax(y, axis=1))
        graph.add_output("prediction", labels, object, 1)

    model = graph.to_model(version("mlpcli"))
    helper.set_model_props(
        model, {NAMES_KEY: json.dumps({"inputs": pipeline.inputs, "classes": pipeline.spec.classes})}
    )
    return model.SerializeToString()


def _add_member_nodes(graph: Graph, member: Member, features: str) -> str:
    *hidden, last = member.network.layers
    x = features
    for layer in hidden:
        x = add_layer_nodes(graph, layer, x)
    return add_layer_nodes(graph, last, x, None if member.shortcut is None else graph.MatMul(features, member.shortcut))
