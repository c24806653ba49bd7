"""Atomic output: a file is either written completely or left unchanged."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mlpcli.common.diagnostics import MlpError

STANDARD_INPUT = "-"


def check_output_path(path: Path, inputs: Iterable[object] = ()) -> None:
    """Reject `path` if it cannot be written or is the same file as one of `inputs`, of which only paths count."""
    if path.is_dir():
        raise MlpError("this is a directory", location=str(path), hint="give the output a file name")
    if not Path(os.path.realpath(path)).parent.is_dir():
        raise MlpError("its directory does not exist", location=str(path), hint="create the directory first")
    if not path.is_file():
        return
    for source in inputs:
        if not isinstance(source, str | os.PathLike):
            continue
        with suppress(OSError):  # a missing input is reported when it is opened
            status = os.fstat(0) if source == STANDARD_INPUT else Path(source).stat()
            if os.path.samestat(status, path.stat()) or path.resolve().is_relative_to(Path(source).resolve()):
                raise MlpError("the output would replace an input", location=str(path), hint="choose another name")


@contextmanager
def open_atomic_output(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` only if the block exits without an exception."""
    if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
        with path.open("wb") as device:
            yield device
        return
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
        temporary.replace(target)
    except OSError as error:
        raise MlpError(f"could not be written: {error.strerror or error}", location=str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
