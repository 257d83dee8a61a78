"""Refuse a page in a browser, another host's name, and a client with no token."""

import hmac
from collections.abc import Collection
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from wardproof.tasks.agent.environment.server.messages import Refused

LOOPBACK = ("127.0.0.1", "localhost")
_PATHS_WITH_NO_PATIENT = ("/health", "/metadata", "/schema", "/openapi.json", "/mcp")


def refusal_response(refused: Refused) -> JSONResponse:
    """Return the HTTP response that tells a client why it was refused."""
    challenge = {"WWW-Authenticate": "Bearer"} if refused.status == 401 else None
    return JSONResponse(refused.body, refused.status, challenge)


@dataclass(frozen=True)
class Guard:
    """Middleware that checks each request's host, origin and token before any route sees it."""

    app: ASGIApp
    hosts: Collection[str]
    token: str | None = field(repr=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refused = None
        if scope["type"] != "lifespan":
            refused = self._fault(scope["path"], Headers(scope=scope))
        handler = refusal_response(refused) if refused else self.app
        await handler(scope, receive, send)

    def _fault(self, path: str, headers: Headers) -> Refused | None:
        """Return why the request must be refused, or None if it may go on."""
        host = headers.get("host", "")
        if host.partition(":")[0].lower() not in self.hosts:
            return Refused(f"Host: use {' or '.join(self.hosts)}.", "SESSION_ERROR", 403)
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return Refused("Origin: no other site may call this. Send none.", "SESSION_ERROR", 403)
        if self.token is None or path in _PATHS_WITH_NO_PATIENT:
            return None
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if hmac.compare_digest(given.encode(), self.token.encode()) and scheme.lower() == "bearer":
            return None
        return Refused("Authorization: send `Bearer` and the token.", "SESSION_ERROR", 401)
