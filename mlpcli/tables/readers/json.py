"""JSON Lines, and a JSON array of objects. Both are read in chunks."""

import codecs
import re
from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from mlpcli.common.diagnostics import MlpError, create_notice, create_warning
from mlpcli.common.formatting import format_names, quote_value
from mlpcli.common.limits import MAX_JSON_DEPTH
from mlpcli.common.names import normalize_name
from mlpcli.nn import Array
from mlpcli.tables.conversion import list_text_sample
from mlpcli.tables.options import TableOptions
from mlpcli.tables.readers.chunking import count_line_ends, decode_text, split_stream
from mlpcli.tables.readers.records import extract_cells, list_keys
from mlpcli.tables.streams import TextStream
from mlpcli.tables.table import SAMPLE_ROWS, Chunk, RawBatch, ReadRequest, Table

_CHUNK_BYTES = 1 << 20
_MAX_RECORD_TOKENS = 2_000_000  # decoded values take up to 25 times the memory of their text
_NONSTANDARD_NUMBER = re.compile(rb'("(?:[^"\\]|\\.)*+")|(-?Infinity)|NaN')
_FORMS = "JSON Lines, or a JSON array of objects"
_DECODER = msgspec.json.Decoder()
_IS_STRUCTURAL = bytes(byte in b'"[]{}' for byte in range(256))


class JsonTable(Table[bytes]):
    """Each object is a row. An absent key is a missing value."""

    line_noun = "line"

    def __init__(self, stream: TextStream, options: TableOptions, expected_names: Collection[str]) -> None:
        self.name, self._stream = stream.name, stream
        head = b""
        while not head.strip() and not stream.is_exhausted:
            head += stream.read(4096, timeout=0.1)[0].removeprefix(codecs.BOM_UTF8)
        self._is_array = head.lstrip().startswith(b"[")
        self._is_one_per_line = not self._is_array and not re.match(rb"\s*\{\s*\n", head)
        head = head.replace(b"[", b" ", 1) if self._is_array else head
        self._chunks = self._split_objects(head)
        # The first chunk defines the columns. Later ones are added to it while an expected key has not appeared.
        self._head: list[Chunk[bytes]] = []
        self._sample: list[dict[str, Any]] = []
        keys: dict[str, None] = {}
        for chunk in self._chunks:
            self._head.append(chunk)
            records = self._decode_records(chunk)[0]
            self._sample += records[: SAMPLE_ROWS - len(self._sample)]
            keys |= dict.fromkeys(list_keys(records))
            is_complete = set(map(normalize_name, expected_names)) <= set(map(normalize_name, keys))
            if keys and (is_complete or stream.is_live or len(self._head) >= 32):
                break
        if not keys:
            raise self.create_no_rows_error()
        self._keys = list(keys)
        self._min_record_bytes = min(len(msgspec.json.encode(record)) for record in self._sample)
        self._late_keys: dict[str, None] = {}
        super().__init__(self.name, [key.strip() for key in keys], options)

    def iterate_chunks(self, request: ReadRequest, max_rows: int) -> Iterator[Chunk[bytes]]:
        for chunk in chain(self._head, self._chunks):
            self.fraction_read = self._stream.fraction_read
            yield from self._subdivide(chunk, max_rows)

    def read_chunk(self, chunk: Chunk[bytes], request: ReadRequest) -> RawBatch:
        records, lines = self._decode_records(chunk)
        self._check_new_keys(records, lines, request)
        return RawBatch(lines, {index: extract_cells(records, self._keys[index]) for index in request.indices})

    def get_text_sample(self, index: int) -> list[str]:
        return list_text_sample([record.get(self._keys[index]) for record in self._sample])

    def _split_objects(self, head: bytes) -> Iterator[Chunk[bytes]]:
        """Yield chunks of whole objects. In an array, the brackets and the commas between chunks become spaces."""
        has_objects = False
        for chunk in split_stream(self._stream, head, 1, _CHUNK_BYTES, self._find_objects_end):
            data = chunk.content
            self._check_size(data, chunk.first_line)
            if self._is_array and chunk.is_last:
                if not (data := data.rstrip()).endswith(b"]"):
                    location = self.format_location(chunk.first_line + count_line_ends(data))
                    raise MlpError("the JSON array is not closed", location=location, hint="the file may be truncated")
                data = data[:-1]
            if self._is_array and has_objects and data.strip():
                if not data.lstrip().startswith(b","):
                    raise MlpError("invalid JSON", location=self.format_location(chunk.first_line), expected="a comma")
                data = data.replace(b",", b" ", 1)
            has_objects = has_objects or bool(data.strip())
            yield Chunk(data, chunk.first_line, chunk.is_last, chunk.is_stalled)

    def _subdivide(self, chunk: Chunk[bytes], max_rows: int) -> Iterator[Chunk[bytes]]:
        data, line, start = chunk.content, chunk.first_line, 0
        if len(data) > max_rows * self._min_record_bytes:
            offsets, steps, depths = _scan_brackets(data)
            for offset in offsets[(steps > 0) & (depths == 1)][max_rows::max_rows].tolist():
                part = data[start:offset]
                yield Chunk(part.rstrip().removesuffix(b",") if self._is_array else part, line)
                line, start = line + count_line_ends(part), offset
        yield Chunk(data[start:], line, chunk.is_last, chunk.is_stalled)

    def _find_objects_end(self, data: bytes, stop: int) -> int:
        if self._is_one_per_line:
            return data.rfind(b"\n", 0, stop) + 1
        self._check_size(data, None)
        offsets, steps, depths = _scan_brackets(data[:stop])
        return int(offsets[(steps < 0) & (depths == 0)].max(initial=-1)) + 1

    def _check_size(self, data: bytes, line: int | None) -> None:
        """Only a huge record makes `data` much longer than a chunk."""
        if len(data) > 2 * _CHUNK_BYTES and sum(map(data.count, b'",[]{}')) > _MAX_RECORD_TOKENS:
            expected = f"at most {_MAX_RECORD_TOKENS:,} quotes, commas and brackets"
            line = line and line + data.count(b"\n", 0, _CHUNK_BYTES + 8192)
            raise MlpError("a record has too many values", location=self.format_location(line), expected=expected)

    def _decode_records(self, chunk: Chunk[bytes]) -> tuple[list[dict[str, Any]], Array]:
        """Return the objects of `chunk`, and the line on which each starts."""
        data = chunk.content
        decode_text(data, self.name, chunk.first_line)
        offsets, steps, depths = _scan_brackets(data)
        line_feeds = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        lines = chunk.first_line + np.searchsorted(line_feeds, offsets[(steps > 0) & (depths == 1)])
        if (is_deep := depths > MAX_JSON_DEPTH).any():
            offset = int(offsets[is_deep.argmax()])
            if self._is_one_per_line:  # an earlier line with an unclosed bracket is the likelier cause
                self._decode(data[: data.rfind(b"\n", 0, offset) + 1], chunk.first_line)
            location = self.format_location(chunk.first_line + count_line_ends(data[:offset]))
            raise MlpError(
                "the JSON is nested too deeply", location=location, expected=f"at most {MAX_JSON_DEPTH} levels"
            )
        records = self._decode(data, chunk.first_line)
        if set(map(type, records)) - {dict}:
            row = next(row for row, record in enumerate(records) if not isinstance(record, dict))
            location = self.format_location(lines[row] if isinstance(records[row], list) else None)
            found = quote_value(msgspec.json.encode(records[row]).decode())
            raise MlpError("a row is not a JSON object", location=location, expected=_FORMS, found=found)
        if len(records) == 1 and chunk.is_last and not self._is_array:
            self._reject_wrapper(records[0], chunk)
        return records, lines

    def _decode(self, data: bytes, first_line: int) -> list[Any]:
        try:
            return _DECODER.decode(b"[" + data + b"]") if self._is_array else _DECODER.decode_lines(data)
        except msgspec.DecodeError as error:
            # Python's json module writes NaN and Infinity, which are not JSON.
            standard = _NONSTANDARD_NUMBER.sub(lambda match: match[1] or (b'"inf"' if match[2] else b"null"), data)
            if standard != data:
                return self._decode(standard, first_line)
            if self._is_one_per_line and len(lines := data.splitlines()) > 1:
                for line, text in enumerate(lines, first_line):
                    self._decode(text, line)
            reason, _, offset = str(error).removeprefix("JSON is malformed: ").rstrip(")").partition(" (byte ")
            location = self.format_location(first_line + count_line_ends(data[: int(offset or len(data)) - 1]))
            raise MlpError("invalid JSON", location=location, expected=_FORMS, found=reason[:200]) from None

    def _reject_wrapper(self, record: dict[str, Any], chunk: Chunk[bytes]) -> None:
        """One object whose values are whole columns, or that wraps the rows, is not one row."""
        is_nested = [isinstance(value, list | dict) for value in record.values()]
        if chunk.first_line == 1 and is_nested and all(is_nested):
            hint = 'save one object per row, as pandas does with to_json(orient="records")'
            found = f"one object with the keys {format_names(list(record), 6)}"
            raise MlpError(
                "the JSON is not a list of rows", location=self.name, expected=_FORMS, found=found, hint=hint
            )

    def _check_new_keys(self, records: list[dict[str, Any]], lines: Array, request: ReadRequest) -> None:
        """A key below the head is no column. That is harmless unless it respells one, or all columns are read."""
        for key in sorted(set().union(*records).difference(self._keys, self._late_keys)):
            location = self.format_location(
                next(line for line, each in zip(lines, records, strict=True) if key in each)
            )
            if normalize_name(key) in {normalize_name(self.columns[index]) for index in request.indices}:
                raise MlpError(f"the key {quote_value(key)} is spelled differently above", location=location)
            if len(self._late_keys) < 5:
                message = f"{location}: the key {quote_value(key)} is absent from the first rows, so it is not read"
                self._late_keys[key] = None
                reads_all = len(request.indices) == len(self.columns)
                self.diagnostics.append(create_warning(message) if reads_all else create_notice(message))


def _scan_brackets(data: bytes) -> tuple[Array, Array, Array]:
    """Return the offset of each bracket outside strings, +1 if it opens or -1 if it closes, and the depth after it."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    offsets = np.flatnonzero(np.frombuffer(data.translate(_IS_STRUCTURAL), bool))
    codes = np.frombuffer(data, np.uint8)[offsets]
    is_quote = codes == ord('"')
    is_bracket = ~is_quote & ~np.logical_xor.accumulate(is_quote)
    steps = (codes[is_bracket] & 2).astype(np.int8) - 1  # bit 1 is set in [ and {, and clear in ] and }
    return offsets[is_bracket], steps, steps.cumsum(dtype=np.int32)
