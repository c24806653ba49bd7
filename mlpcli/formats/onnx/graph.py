"""A builder of ONNX graphs: `graph.Add(x, 1.0)` adds a node and returns the name of its output."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

# The versions of onnx 1.12, which most runtimes load. The library's defaults are newer than onnxruntime accepts.
_OPSET, _ML_OPSET = 17, 3
_STRING_OPSET = 20  # only for a graph with an operator on strings that opset 17 lacks
ML_DOMAIN = "ai.onnx.ml"
NAMES_KEY = "mlp.names"
"""The metadata entry, in JSON, with the names of a network's `inputs` and `classes`"""


class Graph:
    """Python floats become constants of `dtype`. No generated name collides with `reserved_names`."""

    def __init__(self, dtype: str, reserved_names: Collection[str] = ()) -> None:
        self.dtype = np.dtype(dtype)
        self.proto = onnx.GraphProto(name="mlp")
        self._prefix = "mlp/"
        while any(name.startswith(self._prefix) for name in reserved_names):
            self._prefix += "/"

    def __getattr__(self, operator: str) -> Callable[..., str]:
        if not operator[0].isupper():
            raise AttributeError(operator)
        return partial(self._add_node, operator)

    def add_input(self, name: str, dtype: DTypeLike, width: int) -> str:
        """Declare the input `name` of shape [batch, width], and return `name`."""
        self.proto.input.append(_create_value_info(name, dtype, width))
        return name

    def add_output(self, name: str, value: str, dtype: DTypeLike, width: int) -> None:
        """Declare the tensor `value` of shape [batch, width] as the output `name`."""
        self.proto.node.append(helper.make_node("Identity", [value], [name]))
        self.proto.output.append(_create_value_info(name, dtype, width))

    def cast(self, value: str, dtype: DTypeLike) -> str:
        """Add a Cast of the tensor `value` to `dtype`."""
        return self.Cast(value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def to_model(self, producer_version: str) -> onnx.ModelProto:
        """Return the model, in the lowest opset and IR version that its nodes allow."""
        is_compatible = all(node.domain or onnx.defs.has(node.op_type, _OPSET) for node in self.proto.node)
        opsets = [helper.make_opsetid("", _OPSET if is_compatible else _STRING_OPSET)]
        if any(node.domain for node in self.proto.node):
            opsets.append(helper.make_opsetid(ML_DOMAIN, _ML_OPSET))
        return helper.make_model(
            self.proto,
            opset_imports=opsets,
            ir_version=helper.find_min_ir_version_for(opsets),
            producer_name="mlp",
            producer_version=producer_version,
        )

    def _add_node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        name = f"{self._prefix}{operator}_{len(self.proto.node)}"
        input_names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        self.proto.node.append(helper.make_node(operator, input_names, [name], name=name, **attributes))
        return name

    def _add_constant(self, value: Any) -> str:
        name = f"{self._prefix}constant_{len(self.proto.initializer)}"
        array = np.array(value, self.dtype) if isinstance(value, float) else np.asarray(value)
        self.proto.initializer.append(numpy_helper.from_array(array, name))
        return name


def _create_value_info(name: str, dtype: DTypeLike, width: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["batch", width])
