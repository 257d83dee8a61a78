"""The pages for signing in and choosing a password. They are plain HTML, outside Streamlit."""

from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from wardproof.schemas.accounts import SHORTEST_PASSWORD
from wardproof.schemas.errors import InputError, NotAllowed, SignedOut
from wardproof.viewer.guard import PASSWORD, SIGN_IN, SIGN_OUT, ServerConfig


def routes(config: ServerConfig) -> list[Route]:
    """Return the routes for signing in, choosing a password and signing out."""
    return [
        Route(SIGN_IN, partial(_sign_in, config), methods=["GET", "POST"]),
        Route(PASSWORD, partial(_choose_password, config), methods=["GET", "POST"]),
        Route(SIGN_OUT, partial(_sign_out, config), methods=["POST"]),
    ]


def sign_in_page(
    config: ServerConfig, problem: str = "", *, action: str = SIGN_IN, **variables: object
) -> Response:
    """Return the sign-in page. With a `problem` to show, its status is 403."""
    has_sso = config.provider is not None
    return _render(problem, choosing=False, sso=has_sso, action=action, **variables)


async def _sign_in(config: ServerConfig, request: Request) -> Response:
    form = await _text_fields(request)
    action = f"{SIGN_IN}?{request.url.query}"
    if request.method != "POST":
        was_signed_in = bool(config.token(request) and "next" in request.query_params)
        return sign_in_page(config, action=action, ended=was_signed_in)
    name = form.get("name", "")
    password = form.get("password", "")
    try:
        token = await run_in_threadpool(config.authenticator.sign_in, name, password)
    except NotAllowed as error:
        return sign_in_page(config, str(error), action=action, name=name)
    return config.admit(token, request.query_params.get("next", "/"))


async def _choose_password(config: ServerConfig, request: Request) -> Response:
    form = await _text_fields(request)
    authenticator = config.authenticator
    token = config.token(request)
    problem = ""
    try:
        credentials = await run_in_threadpool(authenticator.credentials_of, token)
        if request.method == "POST":
            new = form.get("new", "")
            if new != form.get("again"):
                raise InputError("The two differ. Type the new password twice.")
            current = form.get("current", "")
            token = await run_in_threadpool(authenticator.choose_password, token, current, new)
            return config.admit(token, request.query_params.get("next", "/"))
    except SignedOut:
        return RedirectResponse(SIGN_IN, 303)
    except (InputError, NotAllowed) as error:
        problem = str(error)
    return _render(
        problem,
        choosing=True,
        shortest=SHORTEST_PASSWORD,
        name=credentials.account.name,
        first=bool(credentials.one_time_until),
    )


def _sign_out(config: ServerConfig, request: Request) -> Response:
    config.authenticator.sign_out(config.token(request))
    response = RedirectResponse(SIGN_IN, 303)
    response.delete_cookie(config.cookie_name)
    return response


async def _text_fields(request: Request) -> Mapping[str, str]:
    form = await request.form(max_files=0)
    return {name: value for name, value in form.items() if isinstance(value, str)}


def _render(problem: str, **variables: object) -> Response:
    return HTMLResponse(_template().render(problem=problem, **variables), 403 if problem else 200)


@cache
def _template() -> jinja2.Template:
    source = (Path(__file__).with_name("web") / "signin.html").read_text("utf-8")
    return jinja2.Environment(autoescape=True).from_string(source)
