"""Recognition, by their first bytes, of files that are given in place of a spec or a model."""

import re

from mlpcli.common.diagnostics import MlpError

SIGNATURE_BYTES = 1024

_DOWNLOAD_SIGNATURES = [
    (
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body)\b",
        "an HTML page",
        "give the spec or model itself; if this is a download, fetch the raw file instead of the page that shows it",
    ),
    (rb"version https://git-lfs", "a Git LFS pointer", "run `git lfs pull` to fetch the file"),
]
_MODEL_HINT = "to run it as a model, its name must end in {}; training starts from a YAML spec, which `mlp init` prints"
_BINARY_SIGNATURES = [
    (rb"(?s).{4}\x00{4}\{", "a safetensors model file", _MODEL_HINT.format(".safetensors")),
    (rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a]", "an ONNX model file", _MODEL_HINT.format(".onnx")),
    (rb"\x80[\x02-\x05]", "a pickle", "save the model as ONNX or safetensors; a pickle is never opened"),
    (rb"PK\x03\x04", "a ZIP archive, such as a workbook or a PyTorch checkpoint", "give a spec, ONNX or safetensors"),
    (rb"PAR1|\x93NUMPY|\x1f\x8b", "a data file", "give the spec or model first, and the data after it"),
]


def check_model_signature(head: bytes, location: str) -> None:
    """Raise an error if `head`, the start of a file that is not a valid model, shows a failed download."""
    _check_signatures(head, _DOWNLOAD_SIGNATURES, "a model", location)


def check_spec_signature(head: bytes, location: str) -> None:
    """Raise an error if `head`, the start of a file, shows that it is another kind of file than a spec."""
    _check_signatures(head, _DOWNLOAD_SIGNATURES + _BINARY_SIGNATURES, "a spec", location)


def _check_signatures(head: bytes, signatures: list[tuple[bytes, str, str]], expected: str, location: str) -> None:
    for pattern, description, hint in signatures:
        if re.match(pattern, head):
            raise MlpError(f"this is {description}, not {expected}", location=location, hint=hint)
