"""The ASGI application. No cell value is logged: there is no access log, and an exception's message is left out."""

import logging
import traceback
from collections.abc import Awaitable, Callable, Mapping
from copy import replace

import anyio
import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from mlpcli.api.serve import PredictionService
from mlpcli.common.diagnostics import MlpError, Option, format_keyword, render_message
from mlpcli.server.access import PUBLIC_PATH, AccessPolicy
from mlpcli.server.openapi import create_openapi_document
from mlpcli.server.requests import Query, parse_query, parse_records, read_body

type Endpoint = Callable[[Scope, Receive], Awaitable[bytes]]

_MAX_SMALL_BODY_BYTES = 32 << 10
_MAX_CONCURRENT_BATCHES = 2  # a batch holds the GIL for most of its time, so more threads would only add memory
_QUERY_OPTIONS = ("threshold", "interval", "strict")

_logger = logging.getLogger("uvicorn.error")


class Application:
    """Serves `service` to the requests that `policy` allows.

    It dispatches by itself, since three fixed paths need neither Starlette's router nor its middleware.
    """

    def __init__(self, service: PredictionService, policy: AccessPolicy) -> None:
        self._service, self._policy = service, policy
        self._batch_limiter = anyio.CapacityLimiter(_MAX_CONCURRENT_BATCHES)
        self._routes: dict[str, tuple[tuple[str, ...], Endpoint]] = {
            "/predict": (("POST",), self._predict),
            PUBLIC_PATH: (("GET", "HEAD"), self._report_health),
            "/openapi.json": (("GET", "HEAD"), self._describe_api),
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._policy.check_request(scope)
            response = _create_response(200, await self._select_endpoint(scope)(scope, receive))
        except ClientDisconnect:
            return
        except HTTPException as error:
            response = _create_error_response(error.status_code, error.detail, error.headers)
        except MlpError as error:
            response = _create_error_response(422, _render_error(error))
        except Exception as error:
            frames = "".join(traceback.format_tb(error.__traceback__))
            _logger.error("%s while answering a request:\n%s", type(error).__name__, frames.rstrip())
            response = _create_error_response(500, "internal server error")
        await response(scope, receive, send)

    def _select_endpoint(self, scope: Scope) -> Endpoint:
        if (route := self._routes.get(scope["path"])) is None:
            raise HTTPException(404, f"unknown path; expected one of {', '.join(self._routes)}")
        methods, endpoint = route
        if scope["method"] not in methods:
            raise HTTPException(405, f"{scope['path']} takes {methods[0]}", {"Allow": ", ".join(methods)})
        return endpoint

    async def _predict(self, scope: Scope, receive: Receive) -> bytes:
        query, body = parse_query(scope["query_string"]), await read_body(scope, receive)
        if len(body) > _MAX_SMALL_BODY_BYTES:
            return await anyio.to_thread.run_sync(self._answer_as_table, body, query, limiter=self._batch_limiter)
        # On the event loop, since handing a few records to a thread takes longer than answering them.
        records, is_single = parse_records(body)
        if (answers := self._service.answer_few(records, *query)) is not None:
            return msgspec.json.encode(answers[0] if is_single else answers)
        return await anyio.to_thread.run_sync(self._answer_as_table, body, query)

    def _answer_as_table(self, body: bytes, query: Query) -> bytes:
        """Each batch is encoded as it is computed, so only its own answers exist as Python objects."""
        records, is_single = parse_records(body)
        batches = self._service.iterate_answers(records, *query)
        content = b",".join(msgspec.json.encode(answers)[1:-1] for answers in batches)
        return content if is_single else b"[%b]" % content

    async def _report_health(self, scope: Scope, receive: Receive) -> bytes:
        return b'{"status":"ok"}'

    async def _describe_api(self, scope: Scope, receive: Receive) -> bytes:
        return msgspec.json.encode(create_openapi_document(self._service, self._policy.token_digest is not None))


def _create_response(status_code: int, content: bytes, headers: Mapping[str, str] | None = None) -> Response:
    return Response(content, status_code, headers, "application/json")


def _create_error_response(status_code: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return _create_response(status_code, msgspec.json.encode({"error": message}), headers)


def _render_error(error: MlpError) -> str:
    """Render `error` without its hint if that names an option that a request cannot set."""
    diagnostic, options = error.diagnostic, set()

    def collect_option(option: Option) -> str:
        options.add(option.name)
        return format_keyword(option)

    render_message(diagnostic.hint, collect_option)
    return (diagnostic if options.issubset(_QUERY_OPTIONS) else replace(diagnostic, hint="")).render()
