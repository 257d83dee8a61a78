"""The routes, and the server that runs them."""

import asyncio
import signal
import socket
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import uvicorn
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from wardproof.schemas.ehr.agent import Action
from wardproof.tasks.agent.environment.env import Episodes
from wardproof.tasks.agent.environment.server import description
from wardproof.tasks.agent.environment.server.guard import LOOPBACK, Guard, refusal_response
from wardproof.tasks.agent.environment.server.messages import (
    Envelope,
    Refused,
    Reset,
    Step,
    decode_json,
    parse_as,
)
from wardproof.tasks.agent.environment.server.sessions import Limits, Player, Sessions

LIMITS = Limits()
_TRY_AGAIN_LATER = 1013


def application(
    episodes: Episodes,
    *,
    synthetic: bool,
    token: str | None = None,
    hosts: Collection[str] = LOOPBACK,
    limits: Limits = LIMITS,
) -> Starlette:
    """Build the web application that serves these episodes over HTTP and a WebSocket.

    It answers only under the names in `hosts`. Real stays need a `token`.
    """
    if not (synthetic or token):
        raise ValueError("Real stays are served only with a token.")
    sessions = Sessions(lambda: Player(episodes, synthetic), limits)

    def route(method: str, path: str, answer: Callable[[str, Any], object]) -> Route:
        """Make an HTTP route. `answer` is given the session's name and the decoded body."""

        async def respond(request: Request) -> Response:
            try:
                body = await _read_body(request, limits.message_bytes)
                result = answer(request.headers.get("x-session-id", ""), decode_json(body or b"{}"))
            except Refused as refused:
                return refusal_response(refused)
            except ClientDisconnect:
                return Response(status_code=400)
            return Response(to_json(result), 200, {"Cache-Control": "no-store"}, "application/json")

        return Route(path, respond, methods=[method])

    async def connect(websocket: WebSocket) -> None:
        with suppress(WebSocketDisconnect):
            await websocket.accept()
            try:
                with sessions.connection() as player:
                    await _serve_websocket(websocket, player, limits.idle_seconds)
            except Refused as refused:
                await websocket.send_json({"type": "error", "data": refused.body})
                await websocket.close(_TRY_AGAIN_LATER, refused.body["message"])

    def reset(name: str, body: object) -> dict[str, Any]:
        return sessions.reset(name, parse_as(Reset, body))

    def step(name: str, body: object) -> dict[str, Any]:
        return sessions.player_named(name).step(parse_as(Step, body).action)

    about = description.metadata(episodes, synthetic, limits)
    routes = [
        WebSocketRoute("/ws", connect),
        route("POST", "/reset", reset),
        route("POST", "/step", step),
        route("GET", "/state", lambda name, _: sessions.player_named(name).state()),
        route("GET", "/health", lambda *_: {"status": "healthy"}),
        route("GET", "/metadata", lambda *_: about),
        route("GET", "/schema", lambda *_: description.schema()),
        route("GET", "/openapi.json", lambda *_: description.openapi()),
        route("POST", "/mcp", lambda _, body: description.json_rpc(body)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(Guard, hosts, token)])


async def _read_body(request: Request, max_bytes: int) -> bytes:
    body = b""
    async for part in request.stream():
        body += part
        if len(body) > max_bytes:
            raise Refused(f"The message is too long. Send at most {max_bytes} bytes.", status=413)
    return body


async def _serve_websocket(websocket: WebSocket, player: Player, idle_seconds: float) -> None:
    """Answer a client's messages until it leaves, or has been idle for too long."""
    while True:
        try:
            async with asyncio.timeout(idle_seconds):
                frame = await websocket.receive()
        except TimeoutError:
            message = f"Idle for {idle_seconds:g} s. Connect again, and call reset."
            raise Refused(message, "SESSION_ERROR") from None
        if frame["type"] == "websocket.disconnect":
            return None
        try:
            payload = frame.get("text") or frame.get("bytes") or ""
            envelope = parse_as(Envelope, decode_json(payload))
            if envelope.type == "close":
                return await websocket.close()
            reply = _answer(player, envelope)
        except Refused as refused:
            reply = {"type": "error", "data": refused.body}
        await websocket.send_text(to_json(reply).decode())


def _answer(player: Player, envelope: Envelope) -> dict[str, Any]:
    if envelope.type == "state":
        return {"type": "state", "data": player.state()}
    if envelope.type == "reset":
        return {"type": "observation", "data": player.reset(parse_as(Reset, envelope.data))}
    return {"type": "observation", "data": player.step(parse_as(Action, envelope.data))}


def build_server(app: Starlette, limits: Limits = LIMITS) -> uvicorn.Server:
    """Return a server that logs no request, and takes no message over the limit."""
    settings = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        date_header=False,
        proxy_headers=False,
        ws_max_size=limits.message_bytes,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=3,
    )
    return uvicorn.Server(settings)


def run(app: Starlette, listener: socket.socket, greeting: str) -> None:
    """Serve until interrupted."""
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = build_server(app)
    for stop in (signal.SIGINT, signal.SIGTERM):  # this is how a server ends, and no fault
        signal.signal(stop, server.handle_exit)
    address, port = listener.getsockname()
    print(f"{greeting} at http://{address}:{port}. Ctrl-C stops it.", flush=True)
    server.run([listener])
