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

SIGN_IN, SIGN_OUT, PASSWORD = "/signin", "/signout", "/password"
SSO, SSO_RETURN = "/sso", "/oauth2callback"
_OPEN = (SIGN_IN, SIGN_OUT, PASSWORD, SSO, "/auth/login", SSO_RETURN, "/_stcore/health")
# Streamlit's other routes, such as /media, would serve one user's files to another.
_SERVED = re.compile(r"/(static/.+|api/.+|_stcore/stream|favicon\.png|[a-z]*)")
_LOOPBACK = r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?"
_LARGEST_FORM, _LARGEST_BODY = 2**16, 2**19  # a stranger's, and a scan's with MOST_MARKS marks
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
    """`url` is what users type. `hosts` matches the names that a request may call the server."""

    gate: Authenticator
    url: str
    hosts: str
    cookie: str
    provider: SingleSignOn | None

    @classmethod
    def of(
        cls,
        gate: Authenticator,
        address: str,
        port: int,
        url: str | None,
        provider: SingleSignOn | None,
    ) -> Self:
        own = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        if url and not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?", url.lower()):
            raise InputError("Give --url as https://name or https://name:port, with no path.")
        if provider and not url and ip_address(address).is_unspecified:
            raise InputError("Single sign-on must know the viewer's address. Give --url.")
        public = re.sub(
            r"^(https:.*):443$|^(http:.*):80$", r"\1\2", (url or own).lower().rstrip("/")
        )
        names = [_LOOPBACK, *(re.escape(urlsplit(x).netloc) for x in (own, public))]
        hosts = "|".join(names) if url or ip_address(address).is_loopback else ".*"
        return cls(gate, public, hosts, f"wardproof_{port}", provider)  # cookies ignore ports

    @property
    def secure(self) -> bool:
        return self.url.startswith("https:")

    def token(self, request: HTTPConnection) -> str:
        return request.cookies.get(self.cookie, "")

    def admit(self, token: str, destination: str) -> Response:
        """Send a browser on with its token, which no script on a page can read."""
        local = destination if re.fullmatch(r"/[a-z]*(\?[\w=&%+.~-]*)?", destination) else "/"
        response = RedirectResponse(local, 303)
        response.set_cookie(self.cookie, token, httponly=True, samesite="lax", secure=self.secure)
        return response


class Guard:
    def __init__(self, app: ASGIApp, site: ServerConfig) -> None:
        self._app, self._site = app, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if not scope["path"].startswith("/static/") or answer:
                    headers["Cache-Control"] = "no-store"
            await send(message)

        answer = await run_in_threadpool(self._answer, HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            await WebSocketClose(1008)(scope, receive, send)
        else:
            await (answer or self._app)(scope, receive, with_headers)

    def _answer(self, request: HTTPConnection) -> Response | None:
        """Return None for a request that may go on."""
        site, headers, path = self._site, request.headers, request.scope["path"]
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not re.fullmatch(site.hosts, host):
            return PlainTextResponse("The viewer is not known by that name. See its --url.", 400)
        if origin is not None and origin.lower() not in (
            site.url,
            f"http://{host}",
            f"https://{host}",
        ):
            return PlainTextResponse("That request came from another site.", 403)
        largest = _LARGEST_FORM if path in _OPEN else _LARGEST_BODY
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > largest:
            return PlainTextResponse("That request is too large.", 413)
        if path in _OPEN:
            return None
        try:
            site.gate.visit(site.token(request), active=False)
        except SignedOut as error:
            if path.count("/") > 1 or "." in path:
                return PlainTextResponse(str(error), 401)
            wanted = path + f"?{request.url.query}" * bool(request.url.query)
            page = PASSWORD if isinstance(error, MustChoosePassword) else SIGN_IN
            return RedirectResponse(page + f"?next={quote(wanted, safe='')}" * (wanted != "/"), 303)
        if path == "/_stcore/host-config":
            return JSONResponse(_HOST_CONFIG)
        return None if _SERVED.fullmatch(path) else PlainTextResponse("Not found.", 404)
