"""What a page asks of the server directly, because it must know that it was done.

These are the routes under /api. Each task adds its own through the registry of services.
"""

import orjson
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from wardproof.schemas.errors import InputError, NotAllowed, SignedOut, WardproofError
from wardproof.viewer.guard import ServerConfig
from wardproof.viewer.services import reading, results
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.base import NOT_VALID, ApiRoute, Fields
from wardproof.viewer.services.registry import TASK_SERVICES

_STATUS = {SignedOut: 401, NotAllowed: 403, InputError: 400, reading.SavedElsewhere: 409}


def routes(config: ServerConfig) -> list[Route]:
    """Return the routes that all tasks share, and then each task's own."""
    api_routes = [
        ApiRoute("POST", "answer", _save_answer),
        ApiRoute("POST", "draft", _keep_draft),
        ApiRoute("GET", "reports/{report}.pdf", _download_pdf),
        # A page posts while someone works at it, and otherwise only asks if it is signed in.
        ApiRoute("POST", "presence", _account_name),
        ApiRoute("GET", "presence", _account_name),
    ]
    for services in TASK_SERVICES.values():
        api_routes += services.routes
    return [_authenticated(config, route) for route in api_routes]


def _authenticated(config: ServerConfig, route: ApiRoute) -> Route:
    """Return a route that finds out who asks, and replies to an error with its message."""

    def respond(request: Request, body: bytes) -> Response:
        try:
            user = config.authenticator.authenticate(
                config.token(request), active=route.method == "POST"
            )
            return route.handle(user, _parse_body(body) | request.path_params)
        except WardproofError as error:
            return PlainTextResponse(str(error), _STATUS.get(type(error), 500))

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(respond, request, await request.body())

    return Route(f"/api/{route.path}", endpoint, methods=[route.method])


def _parse_body(body: bytes) -> Fields:
    try:
        return dict(orjson.loads(body or b"{}"))
    except (ValueError, TypeError):
        raise InputError(NOT_VALID) from None


def _save_answer(user: UserContext, fields: Fields) -> Response:
    return JSONResponse(reading.save_answer(user, fields))


def _keep_draft(user: UserContext, fields: Fields) -> Response:
    reading.keep_draft(user, fields)
    return JSONResponse(None)


def _download_pdf(user: UserContext, fields: Fields) -> Response:
    file_name, pdf = results.download(user, fields["report"])
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    return Response(pdf, media_type="application/pdf", headers=headers)


def _account_name(user: UserContext, fields: Fields) -> Response:
    return JSONResponse(user.account.name)
