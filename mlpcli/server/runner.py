"""Listening on a port, and running the application in one or several processes until a signal stops it."""

import errno
import os
import signal
import socket
import sys
from collections.abc import Callable
from functools import partial

import uvicorn
from uvicorn.supervisors import Multiprocess

from mlpcli.api.serve import PredictionService
from mlpcli.common.diagnostics import Message, MlpError, Option
from mlpcli.server.access import AccessPolicy
from mlpcli.server.app import Application

_SHUTDOWN_TIMEOUT_SECONDS = 25  # below the 30 s after which Kubernetes sends SIGKILL
_KEEP_ALIVE_TIMEOUT_SECONDS = 75  # above the 60 s for which common load balancers reuse an idle connection


class _Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        for listener in self.sockets:  # or new connections would wait in its backlog while the workers finish
            listener.close()
        super().terminate_all()


def run_server(
    service: PredictionService,
    policy: AccessPolicy,
    address: tuple[str, int],
    worker_count: int,
    on_listening: Callable[[str], None],
) -> None:
    """Serve on `address`, a host and a port, until SIGTERM or SIGINT. `on_listening` is called with the URL."""
    config = uvicorn.Config(
        partial(Application, service, policy),
        factory=True,
        workers=worker_count,
        http="httptools",
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_TIMEOUT_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
    )
    with _open_listener(*address) as listener:
        for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises the signal again once requests have finished
            signal.signal(number, lambda *_: sys.exit(0))
        host, port, *_ = listener.getsockname()
        on_listening(f"http://[{host}]:{port}" if listener.family == socket.AF_INET6 else f"http://{host}:{port}")
        if worker_count > 1:
            _Supervisor(config, [listener]).run()
        else:
            uvicorn.Server(config).run([listener])


def _open_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # TypeError: the host name cannot be encoded
        code = getattr(error, "errno", None) or 0
        hint: Message = t"give {Option('host')} an address of this machine, or 0.0.0.0 for all of them"
        if code in (errno.EADDRINUSE, errno.EACCES):
            hint = t"choose another with {Option('port')}; {Option('port', 0)} takes any free port"
        reason = os.strerror(code).lower() if code > 0 else "unknown host"
        raise MlpError(f"cannot listen on port {port} of {host}: {reason}", hint=hint) from None
    # asyncio disables Nagle's algorithm only if the protocol is stated. With it, each response would wait 40 ms.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, listener.detach())
