"""The hospital's single sign-on, by OpenID Connect's authorisation code flow.

Authlib makes the state, the nonce and the PKCE challenge, and checks them and the ID token. The
provider's tokens never reach the browser. It gets our own, which ends like any other sign-in.
"""

import logging
import secrets
import ssl
from collections.abc import Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import httpx
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from wardproof.schemas.accounts import SingleSignOn
from wardproof.schemas.errors import NotAllowed
from wardproof.viewer.guard import SSO, SSO_RETURN, SSO_START, ServerConfig
from wardproof.viewer.signin import sign_in_page

if TYPE_CHECKING:
    from authlib.integrations.starlette_client import StarletteOAuth2App

_FLOW_SECONDS = 3600  # how long someone may take at the provider
_log = logging.getLogger(__name__)


class _FlowCookie(SessionMiddleware):
    """Keeps the state, nonce and PKCE verifier in a signed cookie until the browser is back."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The scope is copied, or Streamlit's session middleware would put them in its cookie too.
        await super().__call__(dict(scope), receive, send)


def routes(config: ServerConfig) -> list[Route]:
    """Return the routes that send a browser to the provider, and take it back."""
    provider = config.provider
    if not provider:
        return [
            Route(path, lambda request: sign_in_page(config, "Single sign-on is not set up."))
            for path in (SSO, SSO_START, SSO_RETURN)
        ]
    flow_cookie = Middleware(
        _FlowCookie,
        secret_key=secrets.token_hex(32),
        session_cookie=f"{config.cookie_name}_sso",
        max_age=_FLOW_SECONDS,
        https_only=config.secure,
    )
    return [
        # The cookie must be set under the name to which the provider will send the browser back.
        Route(SSO, lambda request: RedirectResponse(config.url + SSO_START, 303)),
        Route(SSO_START, partial(_start, config, provider), middleware=[flow_cookie]),
        Route(SSO_RETURN, partial(_finish, config, provider), middleware=[flow_cookie]),
    ]


async def _start(config: ServerConfig, provider: SingleSignOn, request: Request) -> Response:
    """Send the browser to the provider.

    The provider must ask who is there, or a time-out would stop no one at a shared desk.
    """
    client = _client(provider)
    try:
        return await client.authorize_redirect(request, config.url + SSO_RETURN, prompt="login")
    except Exception as error:  # the network, TLS and bad metadata each have errors of their own
        _log.warning("Single sign-on could not reach its provider: %r", error)
        return sign_in_page(config, "Single sign-on could not be reached. Try again later.")


async def _finish(config: ServerConfig, provider: SingleSignOn, request: Request) -> Response:
    """Exchange the provider's code for an ID token, and sign in the account that it names."""
    client = _client(provider)
    try:
        tokens = await client.authorize_access_token(request)
    except Exception as error:  # whatever went wrong, no one has been vouched for
        _log.warning("Single sign-on failed: %r", error)
        identity = None
    else:
        identity = _identity(tokens.get("userinfo") or {}, provider.claim)
    if identity is None:
        return sign_in_page(config, "Single sign-on did not confirm who you are. Try again.")
    try:
        token = await run_in_threadpool(config.authenticator.sign_in_by_sso, identity)
    except NotAllowed as error:
        return sign_in_page(config, str(error))
    return config.admit(token, "/")


def _identity(claims: Mapping[str, Any], claim: str) -> str | None:
    """Return the claim that says who someone is, unless it is an address marked unverified."""
    if claim == "email" and claims.get("email_verified") in (False, "false"):
        return None
    identity = claims.get(claim)
    return identity if isinstance(identity, str) else None


def _client(provider: SingleSignOn) -> "StarletteOAuth2App":
    """Return a new client, which reads the provider's current metadata and keys."""
    from authlib.integrations.starlette_client import OAuth  # most viewers never need it

    client: StarletteOAuth2App = OAuth().register(
        "hospital",
        client_id=provider.client_id,
        client_secret=provider.client_secret,
        server_metadata_url=provider.server_metadata_url,
        client_kwargs={
            "scope": "openid email profile",
            "code_challenge_method": "S256",
            "verify": _trusted_authorities(),
        },
    )
    return client


@cache
def _trusted_authorities() -> ssl.SSLContext:
    """Trust the system's certificate authorities, where a hospital has its own, and httpx's.

    Those of httpx are the public ones, which a container may lack, or else $SSL_CERT_FILE's.
    """
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context
