"""The interface of a writer."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from mlpcli.common.formatting import escape_control_characters
from mlpcli.tables.results import ResultBatch, ResultSchema

_MIN_CELLS_IF_IMPORTED = 50
_MIN_POLARS_CELLS = 5_000  # Python formats this many in the time that polars takes to import


@dataclass
class Writer[Piece = Any](ABC):
    """`input_count` and `output_count` are the model's."""

    schema: ResultSchema
    input_count: int
    output_count: int

    @abstractmethod
    def encode(self, batch: ResultBatch) -> Piece:
        """Do the part of the work that can run on any thread."""

    @abstractmethod
    def write(self, pieces: Iterator[Piece], file: BinaryIO) -> None:
        """Write the results of `encode`, in order."""


def should_use_polars(cell_count: int) -> bool:
    """Both routes write the same bytes, so this only decides speed."""
    return cell_count >= (_MIN_CELLS_IF_IMPORTED if "polars" in sys.modules else _MIN_POLARS_CELLS)


def write_text(content: bytes, file: BinaryIO, is_json: bool = False) -> None:
    """Write and flush UTF-8 `content`. On a terminal, control characters other than LF and tab are escaped."""
    if file.isatty():
        text = re.sub(r"[^\n\t]+", lambda match: escape_control_characters(match[0]), content.decode())
        content = (re.sub(r"(\\\\)|\\x", lambda match: match[1] or r"\u00", text) if is_json else text).encode()
    file.write(content)
    file.flush()
