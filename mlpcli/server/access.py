"""Who may send requests: the Host check on the loopback address, and the bearer token."""

import hashlib
import hmac
import re
from dataclasses import dataclass, field

from starlette.exceptions import HTTPException
from starlette.types import Scope

from mlpcli.common.diagnostics import MlpError, Option

LOOPBACK_ADDRESS = "127.0.0.1"
TOKEN_VARIABLE = "MLP_TOKEN"
PUBLIC_PATH = "/health"
"""Needs no token, since a load balancer's probe has none"""

_LOCAL_HOST_HEADER = re.compile(rb"(?:127\.0\.0\.1|localhost)(?::\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class AccessPolicy:
    is_local: bool
    token_digest: bytes | None = field(repr=False)

    @classmethod
    def from_host(cls, host: str, token: str) -> AccessPolicy:
        """Return the policy of a server that listens on `host`. `token` may be empty only on the loopback address."""
        is_local, token = host == LOOPBACK_ADDRESS, token.strip()
        if not is_local and not token:
            raise MlpError(
                t"{Option('host', host)} requires a bearer token, and {TOKEN_VARIABLE} is not set",
                hint=t"run `export {TOKEN_VARIABLE}=$(openssl rand -hex 32)`, or omit {Option('host')}",
            )
        if not (token.isascii() and token.isprintable()):
            raise MlpError(f"{TOKEN_VARIABLE} cannot be sent in a header", expected="printable ASCII characters")
        return cls(is_local, _compute_digest(token.encode()) if token else None)

    def check_request(self, scope: Scope) -> None:
        """Raise an `HTTPException` unless the request of `scope` is allowed."""
        headers = dict(scope["headers"])
        # A web page can point its own domain at 127.0.0.1 (DNS rebinding), but the Host header then names that domain.
        if self.is_local and not _LOCAL_HOST_HEADER.fullmatch(headers.get(b"host", b"localhost")):
            raise HTTPException(421, f"the Host header must be {LOOPBACK_ADDRESS} or localhost")
        if self.token_digest is not None and scope["path"] != PUBLIC_PATH:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(
                _compute_digest(token.strip()), self.token_digest
            ):
                message = f"send the server's {TOKEN_VARIABLE} in the header `Authorization: Bearer TOKEN`"
                raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _compute_digest(token: bytes) -> bytes:
    """Digests have one length, so the time of their comparison does not reveal that of the token."""
    return hashlib.sha256(token).digest()
