"""The bytes of a file or a pipe."""

import codecs
import io
import os
import select
import stat
import sys
import time
from collections.abc import Buffer, Iterator
from contextlib import contextmanager, suppress

from isal import isal_zlib

from mlpcli.common.diagnostics import MlpError, Option

_PIPE_BUFFER_BYTES = 1 << 20
_SIGNAL_POLL_SECONDS = 0.1
_MAX_BATCHING_SECONDS = 0.25  # the longest that a row waits while a slow pipe keeps sending


@contextmanager
def report_read_errors(name: str) -> Iterator[None]:
    """Convert an I/O or decompression error into an `MlpError` located at `name`."""
    try:
        yield
    except (EOFError, isal_zlib.error) as error:
        raise MlpError("the compressed file is truncated or damaged", location=name, found=str(error)) from None
    except OSError as error:
        raise MlpError(f"could not be read: {error.strerror or error}", location=name) from None


def create_encoding_error(message: str, location: str) -> MlpError:
    cp1252, utf16 = Option("encoding", "cp1252"), Option("encoding", "utf-16")
    hint = t"name its encoding, as in {cp1252} or {utf16}, or save it as UTF-8"
    return MlpError(message, location=location, hint=hint)


def enlarge_pipe_buffer(descriptor: int) -> None:
    """With the default 64 kB, the two ends of a pipe spend their time waiting for each other."""
    with suppress(ImportError, AttributeError, OSError):
        import fcntl

        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BUFFER_BYTES)


class Pipe(io.RawIOBase):
    """A pipe whose reads can be interrupted. Polars installs a signal handler that restarts a blocking read."""

    def __init__(self, file: io.FileIO) -> None:
        self._file = file
        enlarge_pipe_buffer(file.fileno())

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        self.wait_for_data()
        return self._file.readinto(buffer) or 0

    def has_data(self, timeout: float) -> bool:
        """Whether data or the end of the stream arrives within `timeout` seconds."""
        return sys.platform == "win32" or bool(select.select([self._file], [], [], timeout)[0])

    def wait_for_data(self) -> None:
        while not self.has_data(_SIGNAL_POLL_SECONDS):
            pass


class TextStream:
    """The text of `content` as UTF-8 bytes. `file` is the file underneath it, and `pipe` is set if it can stall."""

    def __init__(
        self, name: str, file: io.FileIO, content: io.BufferedIOBase, pipe: Pipe | None, encoding: str | None
    ) -> None:
        self.name = name
        self.is_exhausted = False
        self._file, self._content, self._pipe, self._encoding = file, content, pipe, encoding
        self._decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
        self._has_buffered_data = True  # the caller has peeked at the signature
        status = os.fstat(file.fileno())
        self._size = status.st_size if stat.S_ISREG(status.st_mode) else 0

    @property
    def is_live(self) -> bool:
        return self._pipe is not None

    @property
    def fraction_read(self) -> float | None:
        return min(1.0, self._file.tell() / self._size) if self._size else None

    def read(self, size: int, timeout: float | None = None) -> tuple[bytes, bool]:
        """Read `size` bytes of the source, or fewer at its end. Return them, and whether the source stalled.

        A pipe stalls if it is idle for `timeout` seconds or only trickles. With None, wait for all `size` bytes.
        """
        with report_read_errors(self.name):
            if self._pipe is None or timeout is None:
                data, is_stalled = self._content.read(size), False
                self.is_exhausted, self._has_buffered_data = len(data) < size, True
            else:
                data, is_stalled = self._read_available(self._pipe, size, timeout)
        try:
            return self._decoder.decode(data, self.is_exhausted).encode() if self._decoder else data, is_stalled
        except UnicodeError:
            raise create_encoding_error(f"the text is not {self._encoding}", self.name) from None

    def wait_for_data(self) -> None:
        if self._pipe:
            self._pipe.wait_for_data()

    def _read_available(self, pipe: Pipe, size: int, timeout: float) -> tuple[bytes, bool]:
        parts: list[bytes] = []
        deadline = time.monotonic() + _MAX_BATCHING_SECONDS
        while size > 0 and not self.is_exhausted:
            if not self._has_buffered_data and not pipe.has_data(timeout if time.monotonic() < deadline else 0):
                return b"".join(parts), True
            parts.append(part := self._content.read1(size))
            self.is_exhausted, self._has_buffered_data = not part, False
            size -= len(part)
        return b"".join(parts), False
