"""Servers that tests start on loopback, and their clients."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
from websockets.sync.client import connect

from tests.support import skip_or_fail
from wardproof.tasks.agent.environment.server.app import LIMITS, application, build_server

MONITOR = {"action_type": "monitor"}
_QUIET = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
}


@contextmanager
def serving(episodes, limits=LIMITS, **options):
    server = build_server(
        application(episodes, limits=limits, **{"synthetic": True} | options), limits
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def started(*command, **options):
    """Yield the URL that a server prints, and all that it printed by then. It must end cleanly."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*map(str, command), "--port", "0"], **pipes, **options) as process:
        try:
            printed = ""
            while not (address := re.search(r"http://[\d.]+:\d+", printed)):
                line = process.stdout.readline()
                printed += line
                assert line, printed
            yield address[0], printed
        finally:
            process.terminate()
        assert (process.stdout.read(), process.wait()) == ("", 0)


def http(url, **headers):
    return httpx.Client(base_url=url, headers=headers, trust_env=False, verify=False)


def link(url, **options):
    return connect(f"ws{url[4:]}/ws", proxy=None, **options)


def raw(connection, kind, data=None):
    connection.send(json.dumps({"type": kind} | ({} if data is None else {"data": data})))
    return connection.recv(30)


def ask(connection, kind, data=None):
    return json.loads(raw(connection, kind, data))["data"]


def peer(program, *arguments):
    """Run a program of the venv that has OpenEnv, and return what it prints."""
    openenv = shutil.which("openenv")
    if not openenv:
        skip_or_fail("No openenv on PATH. docs/vendors/environment.md says how to install it.")
    command = [Path(openenv).resolve().with_name(program), *arguments]
    done = subprocess.run(command, env=os.environ | _QUIET, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)
