"""The pages for signing in and choosing a password. They are plain HTML, outside Streamlit."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from wardproof.schemas.accounts import SHORTEST_PASSWORD
from wardproof.schemas.errors import InputError, NotAllowed, SignedOut
from wardproof.viewer.guard import PASSWORD, SIGN_IN, SIGN_OUT, ServerConfig


def routes(site: ServerConfig) -> list[Route]:
    async def sign_in(request: Request) -> Response:
        form, action = await _fields(request), f"{SIGN_IN}?{request.url.query}"
        if request.method != "POST":
            return sign_in_page(
                site,
                action=action,
                ended=bool(site.token(request) and "next" in request.query_params),
            )
        try:
            given = (form.get(x, "") for x in ("name", "password"))
            token = await run_in_threadpool(site.gate.sign_in, *given)
        except NotAllowed as error:
            return sign_in_page(site, str(error), action=action, name=form.get("name", ""))
        return site.admit(token, request.query_params.get("next", "/"))

    async def choose_password(request: Request) -> Response:
        form, token, problem = await _fields(request), site.token(request), ""
        try:
            held = await run_in_threadpool(site.gate.holder, token)
            if request.method == "POST":
                if (new := form.get("new", "")) != form.get("again"):
                    raise InputError("The two differ. Type the new password twice.")
                current = form.get("current", "")
                token = await run_in_threadpool(site.gate.choose_password, token, current, new)
                return site.admit(token, request.query_params.get("next", "/"))
        except SignedOut:
            return RedirectResponse(SIGN_IN, 303)
        except (InputError, NotAllowed) as error:
            problem = str(error)
        facts = {"name": held.account.name, "first": bool(held.one_time_until)}
        return _page(problem, choosing=True, shortest=SHORTEST_PASSWORD, **facts)

    def sign_out(request: Request) -> Response:
        site.gate.sign_out(site.token(request))
        response = RedirectResponse(SIGN_IN, 303)
        response.delete_cookie(site.cookie)
        return response

    return [
        Route(SIGN_IN, sign_in, methods=["GET", "POST"]),
        Route(PASSWORD, choose_password, methods=["GET", "POST"]),
        Route(SIGN_OUT, sign_out, methods=["POST"]),
    ]


def sign_in_page(
    site: ServerConfig, problem: str = "", *, action: str = SIGN_IN, **facts: object
) -> Response:
    return _page(problem, choosing=False, sso=site.provider is not None, action=action, **facts)


async def _fields(request: Request) -> Mapping[str, str]:
    form = await request.form(max_files=0)
    return {name: value for name, value in form.items() if isinstance(value, str)}


def _page(problem: str, **facts: object) -> Response:
    return HTMLResponse(_template().render(problem=problem, **facts), 403 if problem else 200)


@cache
def _template() -> jinja2.Template:
    source = (Path(__file__).with_name("web") / "signin.html").read_text("utf-8")
    return jinja2.Environment(autoescape=True).from_string(source)
