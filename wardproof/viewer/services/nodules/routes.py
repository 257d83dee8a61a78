"""What the nodule task's screens ask of the server."""

from collections.abc import Callable

from pydantic import ValidationError
from starlette.responses import JSONResponse, Response, StreamingResponse

from wardproof.schemas.base import Model
from wardproof.schemas.ct.selection import Verdict
from wardproof.schemas.errors import InputError, SignedOut
from wardproof.viewer.services import ct_volumes
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.base import NOT_VALID, ApiRoute, Fields
from wardproof.viewer.services.nodules import cases, studies


class _StudiesQuery(Model):
    """What the page Studies posts.

    `account` is whose page it is. Another can have signed in since, in another tab.
    """

    account: str
    name: str
    phrase: str = ""
    label: str = ""
    number: int = 0
    numbers: tuple[int, ...] = ()
    verdict: Verdict | None = None


_StudiesAction = Callable[[UserContext, _StudiesQuery], object]
_STUDIES_ACTIONS: dict[str, _StudiesAction] = {
    "overview": lambda user, query: studies.overview(user, query.name),
    "search": lambda user, query: studies.search(user, query.name, query.phrase),
    "labelled": lambda user, query: studies.labelled(user, query.name, query.label),
    "excerpts": lambda user, query: studies.excerpts(
        user, query.name, query.numbers, query.phrase, query.label
    ),
    "open": lambda user, query: studies.open_report(
        user, query.name, query.number, query.phrase, query.label
    ),
    "tie": lambda user, query: studies.tie(user, query.name, query.label, query.phrase),
    "untie": lambda user, query: studies.untie(user, query.name, query.label, query.phrase),
    "decide": lambda user, query: studies.decide(
        user, query.name, query.label, query.number, query.verdict
    ),
}


def _studies_route(name: str, action: _StudiesAction) -> ApiRoute:
    """Return a route of the page Studies. Each is a POST, so that no phrase is in an address."""

    def handle(user: UserContext, fields: Fields) -> Response:
        try:
            query = _StudiesQuery.model_validate(fields)
        except ValidationError:
            raise InputError(NOT_VALID) from None
        if query.account != user.account.name:
            raise SignedOut("Someone else has signed in. Load the page again.")
        return JSONResponse(action(user, query))

    return ApiRoute("POST", f"studies/{name}", handle)


def _override_match(user: UserContext, fields: Fields) -> Response:
    report, vendor, item = (str(fields.get(key)) for key in ("report", "vendor", "item"))
    return JSONResponse(cases.override_match(user, report, vendor, item, fields.get("ruling")))


def _download_scan(user: UserContext, fields: Fields) -> Response:
    size, slices = ct_volumes.download(user, fields["cohort"], fields["case_id"])
    # Without these, Streamlit would compress it, which takes seconds and holds up everyone else.
    headers = {"Content-Length": str(size), "Content-Encoding": "identity"}
    return StreamingResponse(slices, media_type="application/octet-stream", headers=headers)


ROUTES = (
    ApiRoute("POST", "override", _override_match),
    ApiRoute("GET", "scans/{cohort}/{case_id}", _download_scan),
    *(_studies_route(name, action) for name, action in _STUDIES_ACTIONS.items()),
)
