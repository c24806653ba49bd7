"""The documented limits. Input that exceeds one is rejected before its memory is allocated."""

from mlpcli.common.diagnostics import Message, MlpError

MAX_SPEC_BYTES = 16 << 20
MAX_LAYERS = 1_000
MAX_PARAMETERS = 250_000_000
MAX_CLASSES = 1_000
MAX_COLUMNS = 100_000
MAX_ROW_BYTES = 64 << 20
MAX_WORKBOOK_BYTES = 1 << 30
"""Uncompressed"""
MAX_JSON_DEPTH = 64
MAX_REQUEST_BYTES = 16 << 20
MAX_REQUEST_RECORDS = 1_000_000


def check_limit(count: int, limit: int, noun: str, location: Message = "") -> None:
    """Raise an error if `count` exceeds `limit`. `noun` is the plural of what is counted."""
    if count > limit:
        raise MlpError(f"too many {noun}", location=location, expected=f"at most {limit:,}", found=f"{count:,}")
