"""What every request passes first. Nothing but the sign-in page is served to a stranger."""

import re
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Self
from urllib.parse import quote, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from wardproof.schemas.accounts import SingleSignOn
from wardproof.schemas.errors import InputError, SignedOut
from wardproof.viewer.services.auth import Authenticator, MustChoosePassword

SIGN_IN = "/signin"
SIGN_OUT = "/signout"
PASSWORD = "/password"
SSO = "/sso"
SSO_START = "/auth/login"
SSO_RETURN = "/oauth2callback"  # hospitals have registered this with their providers
_PUBLIC_PATHS = (SIGN_IN, SIGN_OUT, PASSWORD, SSO, SSO_START, SSO_RETURN, "/_stcore/health")
# Streamlit's other routes, such as /media, would serve one user's files to another.
_SIGNED_IN_PATHS = re.compile(r"/(static/.+|api/.+|_stcore/stream|favicon\.png|[a-z]*)")
_LOOPBACK = r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?"
_MAX_PUBLIC_BYTES = 2**16
_MAX_BODY_BYTES = 2**19  # enough for a scan with MOST_MARKS marks
# Streamlit's dialog for a lost connection would take the keyboard in the middle of a note.
_HOST_CONFIG = {"allowedOrigins": [], "metricsUrl": "off", "blockErrorDialogs": True}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; font-src 'self' data:; "
        "object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class ServerConfig:
    """How the viewer is reached, and how its users sign in.

    `url` is what users type. `host_pattern` matches the names that a request may call the server.
    """

    authenticator: Authenticator
    url: str
    host_pattern: str
    cookie_name: str
    provider: SingleSignOn | None

    @classmethod
    def of(
        cls,
        authenticator: Authenticator,
        address: str,
        port: int,
        url: str | None,
        provider: SingleSignOn | None,
    ) -> Self:
        """Check the operator's --url against where the server listens, and return the settings."""
        if url and not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?", url.lower()):
            raise InputError("Give --url as https://name or https://name:port, with no path.")
        if provider and not url and ip_address(address).is_unspecified:
            raise InputError("Single sign-on must know the viewer's address. Give --url.")
        host = f"[{address}]" if ":" in address else address
        direct_url = f"http://{host}:{port}"
        public_url = _without_default_port((url or direct_url).lower().rstrip("/"))
        if url or ip_address(address).is_loopback:
            names = [re.escape(urlsplit(known).netloc) for known in (direct_url, public_url)]
            host_pattern = "|".join([_LOOPBACK, *names])
        else:
            host_pattern = ".*"
        cookie_name = f"wardproof_{port}"  # a browser shares cookies between a host's ports
        return cls(authenticator, public_url, host_pattern, cookie_name, provider)

    @property
    def secure(self) -> bool:
        return self.url.startswith("https:")

    def token(self, request: HTTPConnection) -> str:
        """Return the sign-in token that came with a request, or an empty string."""
        return request.cookies.get(self.cookie_name, "")

    def admit(self, token: str, destination: str) -> Response:
        """Send a browser on to a page of the viewer with its token, which no script can read."""
        is_local = re.fullmatch(r"/[a-z]*(\?[\w=&%+.~-]*)?", destination)
        response = RedirectResponse(destination if is_local else "/", 303)
        response.set_cookie(
            self.cookie_name, token, httponly=True, samesite="lax", secure=self.secure
        )
        return response


class Guard:
    """Middleware that refuses what should not reach the app, and adds the security headers."""

    def __init__(self, app: ASGIApp, config: ServerConfig) -> None:
        self._app = app
        self._config = config

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        reply = await run_in_threadpool(self._intercept, HTTPConnection(scope))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if reply or not scope["path"].startswith("/static/"):
                    headers["Cache-Control"] = "no-store"
            await send(message)

        if reply and scope["type"] == "websocket":
            await WebSocketClose(1008)(scope, receive, send)
        else:
            await (reply or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        """Return the guard's own reply to a request, or None if it may go on to the app."""
        config = self._config
        headers = request.headers
        path = request.scope["path"]
        host = headers.get("host", "").lower()
        if not re.fullmatch(config.host_pattern, host):
            return PlainTextResponse("The viewer is not known by that name. See its --url.", 400)
        origin = headers.get("origin")
        allowed_origins = (config.url, f"http://{host}", f"https://{host}")
        if origin is not None and origin.lower() not in allowed_origins:
            return PlainTextResponse("That request came from another site.", 403)
        max_bytes = _MAX_PUBLIC_BYTES if path in _PUBLIC_PATHS else _MAX_BODY_BYTES
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > max_bytes:
            return PlainTextResponse("That request is too large.", 413)
        if path in _PUBLIC_PATHS:
            return None
        try:
            config.authenticator.authenticate(config.token(request), active=False)
        except SignedOut as error:
            return _ask_to_sign_in(request, error)
        if path == "/_stcore/host-config":
            return JSONResponse(_HOST_CONFIG)
        return None if _SIGNED_IN_PATHS.fullmatch(path) else PlainTextResponse("Not found.", 404)


def _ask_to_sign_in(request: HTTPConnection, error: SignedOut) -> Response:
    """Send a request for a page to sign in and come back. Refuse any other request."""
    path = request.scope["path"]
    if path.count("/") > 1 or "." in path:
        return PlainTextResponse(str(error), 401)
    wanted = f"{path}?{request.url.query}" if request.url.query else path
    destination = PASSWORD if isinstance(error, MustChoosePassword) else SIGN_IN
    if wanted != "/":
        destination += f"?next={quote(wanted, safe='')}"
    return RedirectResponse(destination, 303)


def _without_default_port(url: str) -> str:
    return re.sub(r"^(https:.*):443$|^(http:.*):80$", r"\1\2", url)
