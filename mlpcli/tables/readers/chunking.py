"""Splitting a stream of text into chunks of whole records."""

from collections.abc import Callable, Iterator

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.limits import MAX_ROW_BYTES
from mlpcli.tables.streams import TextStream, create_encoding_error
from mlpcli.tables.table import Chunk

_STALL_SECONDS = 0.005
_RESERVED_BYTES = 4096  # held back from each chunk, so that the last chunk holds all the rows of totals


def find_last_line_end(data: bytes, stop: int) -> int:
    """Return the length of the whole lines in `data[:stop]`. A final CR does not count, since its LF may follow."""
    line_feed = data.rfind(b"\n", 0, stop)
    return max(line_feed, data.rfind(b"\r", line_feed + 1, max(0, stop - 1))) + 1


def count_line_ends(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    is_line_feed = codes == ord("\n")
    count = np.count_nonzero(is_line_feed)
    if b"\r" in data:
        is_return = codes == ord("\r")
        count += np.count_nonzero(is_return) - np.count_nonzero(is_return[:-1] & is_line_feed[1:])
    return int(count)


def decode_text(data: bytes, name: str, first_line: int) -> str:
    """Decode UTF-8 `data`, which starts on `first_line` of the file `name`."""
    try:
        text, offset, message = data.decode(), data.find(b"\0"), "the text holds a NUL byte"
    except UnicodeDecodeError as error:
        text, offset, message = "", error.start, "the text is not UTF-8"
    if offset >= 0:
        raise create_encoding_error(message, f"{name}, line {first_line + count_line_ends(data[:offset])}")
    return text


def create_long_row_error(name: str, line: int) -> MlpError:
    message = f"the row is longer than the limit of {MAX_ROW_BYTES >> 20} MB"
    return MlpError(message, location=f"{name}, line {line}", hint="look for an unclosed quote on this line")


def split_stream(
    stream: TextStream, head: bytes, line: int, size: int, find_end: Callable[[bytes, int], int]
) -> Iterator[Chunk[bytes]]:
    """Yield chunks of about `size` bytes. `head` holds what was already read, from the start of `line`.

    `find_end(data, stop)` returns the length of the whole records in `data[:stop]`.
    """
    unread, remainder = memoryview(head), b""
    while True:
        # A long record doubles the size of each read, up to just past the limit.
        room = MAX_ROW_BYTES + _RESERVED_BYTES + 2 - len(remainder)
        read_size = max(size + _RESERVED_BYTES - len(remainder), min(len(remainder), room), 1)
        buffered, unread = unread[:read_size], unread[read_size:]
        fresh, is_stalled = b"", False
        if len(buffered) < read_size and not stream.is_exhausted:
            fresh, is_stalled = stream.read(read_size - len(buffered), _STALL_SECONDS)
        data = b"".join([remainder, buffered, fresh])
        if stream.is_exhausted and not unread:
            yield Chunk(data, line, is_last=True, line_count=count_line_ends(data))
            return
        end = find_end(data, len(data) if is_stalled else max(0, len(data) - _RESERVED_BYTES))
        if end == 0 and len(data) > MAX_ROW_BYTES + _RESERVED_BYTES:
            raise create_long_row_error(stream.name, line)
        data, remainder = data[:end], data[end:]
        if data or is_stalled:
            line_count = count_line_ends(data)
            yield Chunk(data, line, is_stalled=is_stalled, line_count=line_count)
            line += line_count
        if is_stalled:
            stream.wait_for_data()
