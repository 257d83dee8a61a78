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
from wardproof.viewer import actions, signin, sso
from wardproof.viewer.guard import Guard, ServerConfig
from wardproof.viewer.pages import app
from wardproof.viewer.services.auth import Authenticator

_MAX_MESSAGE_BYTES = 2**21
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
    """Serve the viewer until interrupted."""
    if not session.root.is_dir():
        raise InputError(
            f"There is no workspace at {session.root}. Name it with --workspace, or run "
            "`wardproof demo --out out/demo` to make one."
        )
    provider = read_settings(sso_path, SingleSignOn) if sso_path else None
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        authenticator = Authenticator(session, 60 * idle_minutes)
        config = ServerConfig.of(authenticator, address, port, url, provider)
        if not (ip_address(address).is_loopback or config.secure):
            session.progress.say(
                "Warning: passwords and patients' data will cross the network unencrypted. Give "
                "--tls-cert and --tls-key, or put a proxy with TLS in front and give its address "
                "as --url."
            )
        for warning in authenticator.startup_warnings():
            session.progress.say(warning)
        settings = uvicorn.Config(
            _application(config, address, port),
            ssl_context_factory=(lambda *_: tls) if tls else None,
            log_level="warning",
            access_log=False,
            server_header=False,
            ws_max_size=_MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=3,
        )
        server = uvicorn.Server(settings)
        for stop in (signal.SIGINT, signal.SIGTERM):  # this is how a server ends, and no fault
            signal.signal(stop, server.handle_exit)
        print(f"The viewer is at {config.url}. Ctrl-C stops it.", flush=True)
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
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


def _application(config: ServerConfig, address: str, port: int) -> st.App:
    """Return the Streamlit app, with our routes ahead of its own and the guard around both."""
    # Streamlit would ask an outside host for this machine's address, and no setting stops that.
    for look_up in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, look_up, lambda: None)
    network = {
        "server.address": address,
        "server.port": port,
        "server.corsAllowedOrigins": [config.url],
    }
    bootstrap.load_config_options(_SETTINGS | network)

    def script() -> None:
        app.draw(config)

    return st.App(
        script,
        routes=[*signin.routes(config), *sso.routes(config), *actions.routes(config)],
        middleware=[Middleware(Guard, config)],
    )
