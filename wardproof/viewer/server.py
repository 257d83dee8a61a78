"""Start the viewer, with Streamlit set so that it contacts no other host."""

import signal
import socket
import ssl
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import streamlit as st
import uvicorn
from starlette.middleware import Middleware
from streamlit import net_util
from streamlit.web import bootstrap

from wardproof.catalog.session import Session
from wardproof.files.settings import read_settings
from wardproof.schemas.accounts import SingleSignOn
from wardproof.schemas.errors import InputError, SetupError
from wardproof.viewer import actions, signin, sso, study_routes
from wardproof.viewer.guard import Guard, ServerConfig
from wardproof.viewer.pages import app
from wardproof.viewer.services.auth import Authenticator

_LARGEST_MESSAGE = 2**21
_SETTINGS: dict[str, Any] = {
    "browser.gatherUsageStats": False,
    "client.disableDataExport": True,
    "client.showErrorDetails": "none",  # a traceback can hold a patient's data
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "global.developmentMode": False,
    "runner.fastReruns": False,  # a second click must not cut short what the first began
    "runner.postScriptGC": False,
    "server.baseUrlPath": "",
    "server.fileWatcherType": "none",
    "server.headless": True,
    "theme.base": "light",
    "theme.baseFontSize": 15,
    "theme.primaryColor": "#14608a",
}


def serve(
    session: Session,
    *,
    host: str,
    port: int,
    url: str | None,
    tls: ssl.SSLContext | None,
    idle_minutes: float,
    sso_path: Path | None,
) -> None:
    """Serve until interrupted."""
    if not session.root.is_dir():
        raise InputError(
            f"There is no workspace at {session.root}. Name it with --workspace, or run "
            "`wardproof demo --out out/demo` to make one."
        )
    provider = read_settings(sso_path, SingleSignOn) if sso_path else None
    with _listener(host, port) as listener:
        address, port = listener.getsockname()[:2]
        site = ServerConfig.of(
            Authenticator(session, 60 * idle_minutes), address, port, url, provider
        )
        if not (ip_address(address).is_loopback or site.secure):
            session.progress.say(
                "Warning: passwords and patients' data will cross the network unencrypted. Give "
                "--tls-cert and --tls-key, or put a proxy with TLS in front and give its address "
                "as --url."
            )
        for doubt in site.gate.doubts():
            session.progress.say(doubt)
        settings = uvicorn.Config(
            _application(site, address, port),
            ssl_context_factory=(lambda *_: tls) if tls else None,
            log_level="warning",
            access_log=False,
            server_header=False,
            ws_max_size=_LARGEST_MESSAGE,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=3,
        )
        server = uvicorn.Server(settings)
        for stop in (signal.SIGINT, signal.SIGTERM):  # this is how a server ends, and no fault
            signal.signal(stop, server.handle_exit)
        print(f"The viewer is at {site.url}. Ctrl-C stops it.", flush=True)
        server.run([listener])


def _listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise SetupError(
            f"The viewer cannot listen on {host}, port {port}: {error.strerror}. Give another "
            "--port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _application(site: ServerConfig, address: str, port: int) -> st.App:
    # Streamlit would ask an outside host for this machine's address, and no setting stops that.
    for look_up in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, look_up, lambda: None)
    own = {"server.address": address, "server.port": port, "server.corsAllowedOrigins": [site.url]}
    bootstrap.load_config_options(_SETTINGS | own)

    def script() -> None:
        app.draw(site)

    return st.App(
        script,
        secrets=sso.secrets_for(site),
        routes=[
            *signin.routes(site),
            *sso.routes(site),
            *actions.routes(site),
            *study_routes.routes(site),
        ],
        middleware=[Middleware(Guard, site)],
    )
