"""The format of a file, from its first bytes."""

import re
from enum import Enum, auto

from mlpcli.common.diagnostics import MlpError


class FileKind(Enum):
    TEXT = auto()
    JSON = auto()
    NPY = auto()
    PARQUET = auto()
    WORKBOOK = auto()


_CONVERT = "save the table as CSV, Parquet, JSON Lines or .xlsx"
_DECOMPRESS = "decompress it first; only gzip is read directly"
_SUPPORTED = {
    b"\x93NUMPY": FileKind.NPY,
    b"PAR1\x15": FileKind.PARQUET,
    b"PK\x03\x04": FileKind.WORKBOOK,
    b"\xd0\xcf\x11\xe0": FileKind.WORKBOOK,
}
_UNSUPPORTED = {
    rb"\x28\xb5\x2f\xfd": ("compressed with zstd", _DECOMPRESS),
    rb"\xfd7zXZ": ("compressed with xz", _DECOMPRESS),
    rb"BZh\d1AY&SY": ("compressed with bzip2", _DECOMPRESS),
    rb"ARROW1\0": ("an Arrow file", _CONVERT),
    rb"SQLite format 3\0": ("an SQLite database", _CONVERT),
    rb"%PDF-": ("a PDF document", _CONVERT),
    rb"(?s:...)\0{5}\{\"": ("a model file, not a table", "give the model first and the table after it"),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body|table|meta|!--)[\s>]": (
        "an HTML page, not a table",
        "if it was downloaded, download the raw file and not the page that shows it",
    ),
    rb"(\xef\xbb\xbf)?\s*<\?xml": ("an XML document, not a table", _CONVERT),
}
_JSON = re.compile(r'\ufeff?\s*(\[\s*(\{|\]\s*$|$)|\{\s*("|\}|$))')


def identify_file(start: bytes, name: str, encoding: str | None) -> FileKind:
    """Return the kind of the file `name` that begins with `start`, or raise an error if it is not supported."""
    for signature, kind in _SUPPORTED.items():
        if start.startswith(signature):
            return kind
    for pattern, (description, hint) in _UNSUPPORTED.items():
        if re.match(pattern, start):
            raise MlpError(f"this is {description}", location=name, hint=hint)
    if name.lower().endswith(".parquet"):  # a file without rows has another signature
        return FileKind.PARQUET
    text = start[:512].decode(encoding or "utf-8", "ignore")
    is_named_json = name.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson"))
    return FileKind.JSON if is_named_json or _JSON.match(text) else FileKind.TEXT
