"""Loading of an ONNX file, and of external data from its own directory."""

import math
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import quote_value
from mlpcli.common.limits import MAX_PARAMETERS, check_limit
from mlpcli.spec.signatures import SIGNATURE_BYTES, check_model_signature


def load_model(path: Path) -> tuple[onnx.ModelProto, tuple[Path, ...]]:
    """Return the model at `path` with its functions inlined, and the paths of all files that were read."""
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.graph.output and model.opset_import):
        with path.open("rb") as file:
            check_model_signature(file.read(SIGNATURE_BYTES), str(path))
        raise MlpError("the file is truncated, damaged or not ONNX", hint="copy or export it again")
    if model.functions:
        from onnx.inliner import inline_local_functions

        model = inline_local_functions(model)

    attributes = (attribute for node in model.graph.node for attribute in node.attribute)
    tensors = [*model.graph.initializer, *(attribute.t for attribute in attributes if attribute.HasField("t"))]
    check_limit(sum(math.prod(tensor.dims) for tensor in tensors), MAX_PARAMETERS, "parameters")
    external = filter(external_data_helper.uses_external_data, tensors)
    return model, (path, *sorted({_load_external_data(tensor, path.parent) for tensor in external}))


def _load_external_data(tensor: onnx.TensorProto, directory: Path) -> Path:
    location = next((entry.value for entry in tensor.external_data if entry.key == "location"), "")
    try:
        path = (directory / location).resolve()
        if not path.is_relative_to(directory.resolve()):
            raise ValueError("it is outside the model's directory")
        external_data_helper.load_external_data_for_tensor(tensor, str(directory.resolve()))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise MlpError(
            f"the weights in {quote_value(location)} cannot be read",
            found=str(error)[:300],
            hint="keep the complete data file in the model's directory, under that name",
        ) from None
    tensor.data_location = onnx.TensorProto.DEFAULT
    return path
