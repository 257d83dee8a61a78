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
from wardproof.tasks.agent.environment.server.guard import LOOPBACK, Guard, refusal
from wardproof.tasks.agent.environment.server.messages import (
    Envelope,
    Refused,
    Reset,
    Step,
    checked,
    decoded,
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
    if not (synthetic or token):
        raise ValueError("Real stays are served only with a token.")
    sessions = Sessions(lambda: Player(episodes, synthetic), limits)

    def route(method: str, path: str, answer: Callable[[str, Any], object]) -> Route:
        async def respond(request: Request) -> Response:
            try:
                body = await _body(request, limits.message_bytes)
                result = answer(request.headers.get("x-session-id", ""), decoded(body or b"{}"))
            except Refused as refused:
                return refusal(refused)
            except ClientDisconnect:
                return Response(status_code=400)
            return Response(to_json(result), 200, {"Cache-Control": "no-store"}, "application/json")

        return Route(path, respond, methods=[method])

    async def connect(link: WebSocket) -> None:
        with suppress(WebSocketDisconnect):
            await link.accept()
            try:
                with sessions.connection() as player:
                    await _converse(link, player, limits.idle_seconds)
            except Refused as refused:
                await link.send_json({"type": "error", "data": refused.body})
                await link.close(_TRY_AGAIN_LATER, refused.body["message"])

    about = description.metadata(episodes, synthetic, limits)
    routes = [
        WebSocketRoute("/ws", connect),
        route("POST", "/reset", lambda name, x: sessions.reset(name, checked(Reset, x))),
        route("POST", "/step", lambda name, x: sessions.named(name).step(checked(Step, x).action)),
        route("GET", "/state", lambda name, _: sessions.named(name).state()),
        route("GET", "/health", lambda *_: {"status": "healthy"}),
        route("GET", "/metadata", lambda *_: about),
        route("GET", "/schema", lambda *_: description.schema()),
        route("GET", "/openapi.json", lambda *_: description.openapi()),
        route("POST", "/mcp", lambda _, x: description.json_rpc(x)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(Guard, hosts, token)])


async def _body(request: Request, most: int) -> bytes:
    body = b""
    async for part in request.stream():
        if len(body := body + part) > most:
            raise Refused(f"The message is too long. Send at most {most} bytes.", status=413)
    return body


async def _converse(link: WebSocket, player: Player, idle_seconds: float) -> None:
    while True:
        try:
            async with asyncio.timeout(idle_seconds):
                frame = await link.receive()
        except TimeoutError:
            message = f"Idle for {idle_seconds:g} s. Connect again, and call reset."
            raise Refused(message, "SESSION_ERROR") from None
        if frame["type"] == "websocket.disconnect":
            return None
        try:
            asked = checked(Envelope, decoded(frame.get("text") or frame.get("bytes") or ""))
            if asked.type == "close":
                return await link.close()
            reply = _answer(player, asked)
        except Refused as refused:
            reply = {"type": "error", "data": refused.body}
        await link.send_text(to_json(reply).decode())


def _answer(player: Player, asked: Envelope) -> dict[str, Any]:
    if asked.type == "state":
        return {"type": "state", "data": player.state()}
    if asked.type == "reset":
        return {"type": "observation", "data": player.reset(checked(Reset, asked.data))}
    return {"type": "observation", "data": player.step(checked(Action, asked.data))}


def server_of(app: Starlette, limits: Limits = LIMITS) -> uvicorn.Server:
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
    server = server_of(app)
    for stop in (signal.SIGINT, signal.SIGTERM):  # this is how a server ends, and no fault
        signal.signal(stop, server.handle_exit)
    address, port = listener.getsockname()
    print(f"{greeting} at http://{address}:{port}. Ctrl-C stops it.", flush=True)
    server.run([listener])
