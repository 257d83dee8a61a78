"""What a page asks of the server directly, because it must know that it was done."""

from collections.abc import Callable
from functools import partial
from typing import Any

import orjson
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from wardproof.schemas.errors import InputError, NotAllowed, SignedOut, WardproofError
from wardproof.viewer.guard import ServerConfig
from wardproof.viewer.services import ct_volumes, reading, results
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.nodules import cases
from wardproof.viewer.services.risk import cases as review

Fields = dict[str, Any]
NOT_VALID = "That is not valid text. Remove any odd characters."
_STATUS = {SignedOut: 401, NotAllowed: 403, InputError: 400, reading.SavedElsewhere: 409}


def api_route(
    site: ServerConfig, path: str, method: str, act: Callable[[UserContext, Fields], Response]
) -> Route:
    """`act` gets the body's fields and the path's. An error's message is the reply."""

    def attempt(request: Request, body: bytes) -> Response:
        try:
            visit = site.gate.visit(site.token(request), active=method == "POST")
            return act(visit, _fields(body) | request.path_params)
        except WardproofError as error:
            return PlainTextResponse(str(error), _STATUS.get(type(error), 500))

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(attempt, request, await request.body())

    return Route(f"/api/{path}", endpoint, methods=[method])


def routes(site: ServerConfig) -> list[Route]:
    route = partial(api_route, site)
    return [
        route("answer", "POST", lambda visit, x: JSONResponse(reading.save_answer(visit, x))),
        route("draft", "POST", _draft),
        route("tag", "POST", _tag),
        route("override", "POST", _override),
        route("reports/{report}.pdf", "GET", _pdf),
        route("scans/{cohort}/{case_id}", "GET", _scan),
        # A page posts while someone works at it, and otherwise only asks if it is signed in.
        route("presence", "POST", lambda visit, _: JSONResponse(visit.account.name)),
        route("presence", "GET", lambda visit, _: JSONResponse(visit.account.name)),
    ]


def _fields(body: bytes) -> Fields:
    try:
        return dict(orjson.loads(body or b"{}"))
    except (ValueError, TypeError):
        raise InputError(NOT_VALID) from None


def _draft(visit: UserContext, fields: Fields) -> Response:
    reading.keep_draft(visit, fields)
    return JSONResponse(None)


def _tag(visit: UserContext, fields: Fields) -> Response:
    review.tag_alert(visit, *(str(fields.get(x)) for x in ("report", "case_id", "vendor", "tag")))
    return JSONResponse(None)


def _override(visit: UserContext, fields: Fields) -> Response:
    report, vendor, item = (str(fields.get(x)) for x in ("report", "vendor", "item"))
    return JSONResponse(cases.rule_on(visit, report, vendor, item, fields.get("ruling")))


def _scan(visit: UserContext, fields: Fields) -> Response:
    size, slices = ct_volumes.download(visit, fields["cohort"], fields["case_id"])
    # Otherwise Streamlit would compress it, which takes seconds and holds up everyone else.
    plain = {"Content-Length": str(size), "Content-Encoding": "identity"}
    return StreamingResponse(slices, media_type="application/octet-stream", headers=plain)


def _pdf(visit: UserContext, fields: Fields) -> Response:
    name, pdf = results.download(visit, fields["report"])
    saving = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(pdf, media_type="application/pdf", headers=saving)
