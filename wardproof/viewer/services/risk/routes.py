"""What the risk task's screens ask of the server."""

from starlette.responses import JSONResponse, Response

from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.base import ApiRoute, Fields
from wardproof.viewer.services.risk import cases


def _tag_alert(user: UserContext, fields: Fields) -> Response:
    report, case_id, vendor, tag = (
        str(fields.get(key)) for key in ("report", "case_id", "vendor", "tag")
    )
    cases.tag_alert(user, report, case_id, vendor, tag)
    return JSONResponse(None)


ROUTES = (ApiRoute("POST", "tag", _tag_alert),)
