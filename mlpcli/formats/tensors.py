"""Named arrays in a safetensors file."""

import math
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import quote_value
from mlpcli.common.limits import MAX_PARAMETERS, check_limit
from mlpcli.nn import Array
from mlpcli.spec.signatures import SIGNATURE_BYTES, check_model_signature

_library: Any = safetensors  # its stubs have no annotations


class TensorFile:
    """The file at `path`, called `name` in errors. Its header is validated at once, and tensors are read on demand."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path, self.name = path, name or str(path)
        self._content: bytes | None = None
        with path.open("rb") as file:
            head = file.read(SIGNATURE_BYTES)
        try:
            self._file = _library.safe_open(path, framework="numpy")
        except safetensors.SafetensorError as error:
            check_model_signature(head, self.name)
            raise MlpError(
                "the file is truncated, damaged or not safetensors",
                location=self.name,
                found=str(error)[:200],
                hint="copy or save it again",
            ) from None
        self.metadata: dict[str, str] = self._file.metadata() or {}
        keys: list[str] = self._file.keys()
        self.shapes: dict[str, tuple[int, ...]] = {key: tuple(self._file.get_slice(key).get_shape()) for key in keys}
        check_limit(sum(map(math.prod, self.shapes.values())), MAX_PARAMETERS, "parameters", self.name)

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> Self:
        """Open `content`, called `name` in errors."""
        from tempfile import TemporaryDirectory

        # The library reads metadata only from a path. Its memory map remains valid after the file is removed.
        with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
            path = Path(directory, "model.safetensors")
            path.write_bytes(content)
            file = cls(path, name)
        file.path, file._content = Path(name), content
        return file

    def read(self, name: str) -> Array:
        """Return the floating-point tensor `name`. bfloat16 is widened to float32."""
        dtype = self._file.get_slice(name).get_dtype()
        if dtype == "BF16":  # NumPy lacks this type, which is the upper half of a float32
            upper_halves = np.frombuffer(self._raw_tensors[name]["data"], "<u2")
            return (upper_halves.astype(np.uint32) << 16).view(np.float32).reshape(self.shapes[name])
        if dtype not in ("F64", "F32", "F16"):
            raise MlpError(
                f"the dtype of {quote_value(name)} is not supported",
                location=self.name,
                expected="float64, float32, float16 or bfloat16",
                found=dtype,
            )
        return self._file.get_tensor(name)

    @cached_property
    def _raw_tensors(self) -> dict[str, dict[str, Any]]:
        return dict(_library.deserialize(self._content or self.path.read_bytes()))


def encode_tensors(tensors: Mapping[str, Array], metadata: dict[str, str]) -> bytes:
    """Return the content of a safetensors file with `tensors` and `metadata`."""
    from safetensors.numpy import save

    # Given a transposed view, safetensors would write its memory in the wrong order.
    return save({name: np.ascontiguousarray(array) for name, array in tensors.items()}, metadata)
