import json
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import certifi
import httpx
import pytest

from tests.support import skip_or_fail
from tests.viewer.harness import Person, Viewer
from tests.ward import logged
from wardproof.pipeline import accounts

USERS = {
    "known": {"email": "Known@hospital.example"},
    "unknown": {"email": "unknown@hospital.example"},
    "unverified": {"email": "known@hospital.example", "email_verified": False},
    "nameless": {"name": "No address"},
}


@contextmanager
def provider_over_tls(folder):
    """Serve only a provider's metadata. Yield its address, and a folder of its certificate."""
    if not shutil.which("openssl"):
        skip_or_fail("No openssl. Install Debian's package openssl.")
    trusted = folder / "trusted"
    trusted.mkdir()
    for command in (
        "req -x509 -newkey ed25519 -nodes -subj /CN=provider -addext subjectAltName=IP:127.0.0.1 "
        "-keyout key -out trusted/cert.pem",
        "rehash trusted",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(trusted / "cert.pem", folder / "key")
    site = folder / "site"
    (site / ".well-known").mkdir(parents=True)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        url = f"https://127.0.0.1:{server.server_port}"
        metadata = {"issuer": url, "authorization_endpoint": f"{url}/authorize"}
        (site / ".well-known/openid-configuration").write_text(json.dumps(metadata))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield url, trusted
        finally:
            server.shutdown()


@pytest.fixture
def provider():
    if not shutil.which("oidc-provider-mock"):
        skip_or_fail("No oidc-provider-mock on PATH. docs/development.md says how to install it.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{free.getsockname()[1]}"
    command = [
        "oidc-provider-mock",
        "--host",
        "127.0.0.1",
        "--port",
        url.rpartition(":")[2],
        "--require-nonce",
        "true",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        try:
            client = httpx.Client(transport=httpx.HTTPTransport(retries=8), trust_env=False)
            for subject, claims in USERS.items():
                client.put(f"{url}/users/{subject}", json=claims).raise_for_status()
            yield url
        finally:
            process.kill()


def write_settings(folder, provider):
    path = folder / "sso.yaml"
    path.write_text(
        f"server_metadata_url: {provider}/.well-known/openid-configuration\n"
        "client_id: wardproof\nclient_secret: made-for-this-test\n"
    )
    return path


def test_a_code_works_once_and_only_in_the_browser_that_asked_for_it(ward, provider, tmp_path):
    accounts.add_account(ward, "known", ["analyst"], sso="known@hospital.example")

    def start(client):
        return client.get("/sso", follow_redirects=True).url

    def way_back(client, asking):
        return client.post(asking, data={"sub": "known"}).headers["location"]

    with Viewer("--sso", write_settings(tmp_path, provider)) as viewer:
        client = viewer.client()
        other = viewer.client()
        asking = start(client)
        assert asking.params["redirect_uri"] == f"{viewer.url}/oauth2callback"
        assert asking.params["scope"] == "openid email profile"
        assert asking.params["code_challenge_method"] == "S256"
        assert all(asking.params[name] for name in ("state", "nonce", "code_challenge"))
        callback = way_back(client, asking)
        start(other)
        assert other.get(callback).status_code == 403
        assert client.get(callback).status_code == 303
        assert client.get("/api/presence").json() == "known"
        assert client.get(callback).status_code == 403

        wrong_nonce = start(other).copy_set_param("nonce", "another")
        assert other.get(way_back(other, wrong_nonce)).status_code == 403
        assert other.get("/api/presence").status_code == 401
    assert len(logged(ward, "viewer.sign_in")) == 1


def test_the_systems_authorities_vouch_for_a_provider_and_no_other_does(ward, tmp_path):
    with provider_over_tls(tmp_path) as (url, trusted_folder):
        settings = write_settings(tmp_path, url)
        with Viewer("--sso", settings) as viewer:
            assert "could not be reached" in viewer.client().get("/auth/login").text
            assert "CERTIFICATE_VERIFY_FAILED" in viewer.log
        # With both set, httpx by itself would read the file and ignore the system's folder.
        system = {"SSL_CERT_FILE": certifi.where(), "SSL_CERT_DIR": str(trusted_folder)}
        with Viewer("--sso", settings, **system) as viewer:
            assert viewer.client().get("/auth/login").headers["location"].startswith(url)


def test_single_sign_on_admits_only_a_known_account_until_it_is_idle(
    ward, provider, browser, tmp_path
):
    assert accounts.add_account(ward, "known", ["analyst"], sso="known@hospital.example") is None
    with Viewer("--sso", write_settings(tmp_path, provider), "--idle-minutes", 0.25) as viewer:
        for subject, message in (
            ("unknown", "no account here"),
            ("unverified", "did not confirm"),
            ("nameless", "did not confirm"),
        ):
            client = viewer.client()
            asking = client.get("/sso", follow_redirects=True).url
            assert (str(asking).startswith(provider), asking.params["prompt"]) == (True, "login")
            assert message in client.post(asking, data={"sub": subject}, follow_redirects=True).text
            assert client.get("/api/presence").status_code == 401
        assert viewer.client().get("/oauth2callback?code=a&state=b").status_code == 403
        assert (
            viewer.client().post("/signin", data={"name": "known", "password": ""}).status_code
            == 403
        )

        with Person(browser, viewer) as person:
            page = person.page
            page.route(re.compile("^https:"), lambda route: route.abort())
            person.go("/").press("Use the hospital's single sign-on", "link")
            page.locator("input[name=sub]").first.fill("known")
            page.keyboard.press("Enter")
            page.wait_for_url(f"{viewer.url}/**")
            # The provider's page asks another host for its style sheet.
            person.troubles[:] = [url for url in person.troubles if not url.endswith(".css")]
            person.sees("We tested")
            cookies = {cookie["name"] for cookie in page.context.cookies()}
            assert cookies - {"_streamlit_xsrf"} == {f"wardproof_{viewer.port}"}
            for _ in range(18):  # someone is at work for longer than the time-out
                page.mouse.move(300 + time.time() % 1 * 99, 400)
                page.wait_for_timeout(1000)
            person.sees("We tested")
            page.wait_for_url("**/signin*")
    assert logged(ward, "viewer.sign_in") == [("known", {"how": "single sign-on"})]
    assert logged(ward, "viewer.time_out") == [("known", {})]
