"""Where delimited text can be split without cutting a quoted cell."""

import re

import numpy as np

from mlpcli.tables.readers.text.bitmasks import Bitmasks, list_offsets
from mlpcli.tables.readers.text.records import RecordError, UnclosedQuoteError, read_records

_TAIL_BYTES = 8192


def find_records_end(data: bytes, stop: int, separator: str) -> int:
    """Return the length of the whole records in `data[:stop]`, which starts at a record and ends at a line end."""
    if data.find(b'"', 0, stop) < 0:
        return stop
    # A quote between text and a delimiter closes a cell or is an inch mark. Either way, no quote is open after it.
    escaped = re.escape(separator.encode())
    closing_quote = re.compile(rb'[^"\s%b]"(?=[%b\r\n])' % (escaped, escaped))
    match = closing_quote.search(data, max(0, stop - _TAIL_BYTES), stop)
    if match and (length := _scan_records(data[match.end() : stop], separator)):
        return match.end() + length
    return _scan_records(data[:stop], separator)


def _scan_records(data: bytes, separator: str) -> int:
    masks = Bitmasks(data, separator)
    if masks.has_alternating_quotes():
        ends = masks.exclude_quoted(masks.line_ends)
        last_word = int(np.flatnonzero(ends).max(initial=0))
        return int((list_offsets(ends[last_word:]) + 64 * last_word).max(initial=-1)) + 1
    try:
        for _ in read_records(data.decode("latin-1"), separator):  # latin-1 preserves the offsets
            pass
    except UnclosedQuoteError as error:
        return error.start
    except RecordError:
        pass  # reading the chunk reports it, after any earlier fault
    return len(data)
