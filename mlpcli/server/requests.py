"""The body and the query of a request to /predict."""

import json
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from mlpcli.api.serve import PredictionOptions, Record
from mlpcli.common.formatting import format_names, quote_value
from mlpcli.common.limits import MAX_JSON_DEPTH, MAX_REQUEST_BYTES, MAX_REQUEST_RECORDS

_BOOLEANS = {"": True, "true": True, "1": True, "false": False, "0": False}
_JSON_TYPES = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}


class Query(NamedTuple):
    options: PredictionOptions
    strict: bool


async def read_body(scope: Scope, receive: Receive) -> bytes:
    """Return the body of a request, and stop reading as soon as it is known to exceed `MAX_REQUEST_BYTES`."""
    for name, value in scope["headers"]:
        if name == b"content-length":
            _check_body_size(int(value))
    chunks, size, has_more = [], 0, True
    while has_more:
        if (message := await receive())["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        _check_body_size(size := size + len(chunks[-1]))
        has_more = message.get("more_body", False)
    return b"".join(chunks)


def parse_records(body: bytes) -> tuple[list[Record], bool]:
    """Return the records of the JSON `body`, and whether it is a single record rather than a list."""
    content = _decode_json(body)
    is_single = type(content) is not list
    records = [content] if is_single else content
    if len(records) > MAX_REQUEST_RECORDS:
        raise HTTPException(413, f"the body has more than {MAX_REQUEST_RECORDS:,} records; split it into requests")
    for number, record in enumerate(records, 1):
        if type(record) is not dict:
            location, found = "the body" if is_single else f"record {number}", _JSON_TYPES.get(type(record), "a number")
            raise HTTPException(400, f"{location} is {found}; expected an object of column names and values")
    if body.count(b"{") + body.count(b"[") > len(records) + (not is_single):
        _check_depth(content)
    return records, is_single


@lru_cache(64)
def parse_query(query_string: bytes) -> Query:
    """Parse the parameters `threshold`, `interval` and `strict`. Any other is an error, since it may be a typo."""
    pairs = parse_qsl(query_string.decode(errors="replace"), keep_blank_values=True)
    if len(parameters := dict(pairs)) < len(pairs):
        raise HTTPException(400, "a query parameter is repeated")
    threshold, interval = (_parse_number(name, parameters.pop(name, None)) for name in ("threshold", "interval"))
    if (strict := parameters.pop("strict", "false")).lower() not in _BOOLEANS:
        raise HTTPException(400, f"`strict` must be true or false, not {quote_value(strict)}")
    if parameters:
        unknown = format_names(list(parameters))
        raise HTTPException(400, f"unknown query parameter {unknown}; expected threshold, interval or strict")
    return Query(PredictionOptions(threshold=threshold, interval=interval), _BOOLEANS[strict.lower()])


def _check_body_size(byte_count: int) -> None:
    if byte_count > MAX_REQUEST_BYTES:
        raise HTTPException(413, f"the body is larger than {MAX_REQUEST_BYTES >> 20} MB; split it into requests")


def _decode_json(body: bytes) -> Any:
    try:
        try:
            return msgspec.json.decode(body)
        except ValueError, msgspec.DecodeError:
            # Slower, but it reads a byte order mark, and the NaN that Python clients write for a missing value.
            return json.loads(body)
    except RecursionError:
        raise _create_depth_error() from None
    except ValueError as error:
        raise HTTPException(400, f"the body is not valid JSON: {error}") from None


def _check_depth(content: Any) -> None:
    containers = [content]
    for _ in range(MAX_JSON_DEPTH):
        children = (child for one in containers for child in (one.values() if type(one) is dict else one))
        if not (containers := [child for child in children if type(child) in (dict, list)]):
            return
    raise _create_depth_error()


def _create_depth_error() -> HTTPException:
    return HTTPException(400, f"the JSON is nested more than {MAX_JSON_DEPTH} levels deep")


def _parse_number(name: str, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return float(text)
    except ValueError:
        raise HTTPException(400, f"`{name}` must be a number, not {quote_value(text)}") from None
