"""The hospital's single sign-on, through Streamlit's OpenID Connect login.

Streamlit would leave a cookie that is good for 30 days whatever the provider or the idle time-out
says. It is read here as it is made, and never reaches the browser, which gets our token instead.
"""

import json
import secrets
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from streamlit.user_info import generate_login_redirect_url
from streamlit.web.server.starlette import starlette_auth_routes as login
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME

from wardproof.schemas.errors import NotAllowed
from wardproof.viewer.guard import SSO, SSO_RETURN, ServerConfig
from wardproof.viewer.signin import sign_in_page


def secrets_for(site: ServerConfig) -> dict[str, Any]:
    """The provider must ask who is there, or a time-out would stop no one at a shared desk."""
    if not site.provider:
        return {"auth": {}}
    own = {"redirect_uri": site.url + SSO_RETURN, "cookie_secret": secrets.token_hex(32)}
    asked = {"client_kwargs": {"prompt": "login"}}
    return {"auth": site.provider.model_dump(exclude={"claim"}) | own | asked}


def routes(site: ServerConfig) -> list[Route]:
    def leave(request: Request) -> Response:
        if not site.provider:
            return sign_in_page(site, "Single sign-on is not set up.")
        return RedirectResponse(site.url + generate_login_redirect_url("default"), 303)

    async def come_back(request: Request) -> Response:
        if not site.provider:
            return leave(request)
        claims = _claims(await login._auth_callback(request, ""))
        identity = claims.get(site.provider.claim)
        doubted = site.provider.claim == "email" and claims.get("email_verified") in (
            False,
            "false",
        )
        if not isinstance(identity, str) or doubted:
            return sign_in_page(site, "Single sign-on did not confirm who you are. Try again.")
        try:
            return site.admit(await run_in_threadpool(site.gate.sign_in_vouched, identity), "/")
        except NotAllowed as error:
            return sign_in_page(site, str(error))

    return [Route(SSO, leave), Route(SSO_RETURN, come_back)]


def _claims(response: Response) -> dict[str, Any]:
    cookies = "; ".join(x.partition(";")[0] for x in response.headers.getlist("set-cookie"))
    holding = Request({"type": "http", "headers": [(b"cookie", cookies.encode("latin-1"))]})
    return dict(json.loads(login._get_cookie_value_from_request(holding, USER_COOKIE_NAME) or "{}"))
