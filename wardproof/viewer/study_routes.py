"""What the page Studies asks of the server. All is posted, so no phrase is in an address."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import ValidationError
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from wardproof.schemas.base import Model
from wardproof.schemas.ct.selection import Verdict
from wardproof.schemas.errors import InputError, SignedOut
from wardproof.viewer.actions import NOT_VALID, Fields, api_route
from wardproof.viewer.guard import ServerConfig
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.nodules import studies


class _Asked(Model):
    """`account` is whose page it is. Another can have signed in since, in another tab."""

    account: str
    name: str
    phrase: str = ""
    label: str = ""
    number: int = 0
    numbers: tuple[int, ...] = ()
    verdict: Verdict | None = None


_ACTS: dict[str, Callable[[UserContext, _Asked], Any]] = {
    "overview": lambda visit, x: studies.overview(visit, x.name),
    "search": lambda visit, x: studies.search(visit, x.name, x.phrase),
    "labelled": lambda visit, x: studies.labelled(visit, x.name, x.label),
    "excerpts": lambda visit, x: studies.excerpts(visit, x.name, x.numbers, x.phrase, x.label),
    "open": lambda visit, x: studies.open_report(visit, x.name, x.number, x.phrase, x.label),
    "tie": lambda visit, x: studies.tie(visit, x.name, x.label, x.phrase),
    "untie": lambda visit, x: studies.untie(visit, x.name, x.label, x.phrase),
    "decide": lambda visit, x: studies.decide(visit, x.name, x.label, x.number, x.verdict),
}


def routes(site: ServerConfig) -> list[Route]:
    return [api_route(site, f"studies/{x}", "POST", partial(_answer, y)) for x, y in _ACTS.items()]


def _answer(
    act: Callable[[UserContext, _Asked], Any], visit: UserContext, fields: Fields
) -> Response:
    try:
        asked = _Asked.model_validate(fields)
    except ValidationError:
        raise InputError(NOT_VALID) from None
    if asked.account != visit.account.name:
        raise SignedOut("Someone else has signed in. Load the page again.")
    return JSONResponse(act(visit, asked))
