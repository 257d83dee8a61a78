import re
import shutil
import socket
import subprocess
import time

import httpx
import pytest

from tests.support import lacking
from tests.viewer.harness import Person, Viewer
from tests.ward import logged
from wardproof.pipeline import accounts

USERS = {
    "known": {"email": "Known@hospital.example"},
    "unknown": {"email": "unknown@hospital.example"},
    "unverified": {"email": "known@hospital.example", "email_verified": False},
    "nameless": {"name": "No address"},
}


@pytest.fixture
def provider():
    if not shutil.which("oidc-provider-mock"):
        lacking("No oidc-provider-mock on PATH. docs/development.md says how to install it.")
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


def test_single_sign_on_admits_only_a_known_account_until_it_is_idle(
    ward, provider, browser, tmp_path
):
    assert accounts.add_account(ward, "known", ["analyst"], sso="known@hospital.example") is None
    (settings := tmp_path / "sso.yaml").write_text(
        f"server_metadata_url: {provider}/.well-known/openid-configuration\n"
        "client_id: wardproof\nclient_secret: made-for-this-test\n"
    )
    with Viewer("--sso", settings, "--idle-minutes", 0.25) as viewer:
        for subject, said in (
            ("unknown", "no account here"),
            ("unverified", "did not confirm"),
            ("nameless", "did not confirm"),
        ):
            client = viewer.client()
            asking = client.get("/sso", follow_redirects=True).url
            assert (str(asking).startswith(provider), asking.params["prompt"]) == (True, "login")
            assert said in client.post(asking, data={"sub": subject}, follow_redirects=True).text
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
            person.troubles[:] = [
                x for x in person.troubles if not x.endswith(".css")
            ]  # the provider's
            person.sees("We tested")
            assert not any("_streamlit_user" in x["name"] for x in page.context.cookies())
            for _ in range(18):  # someone is at work for longer than the time-out
                page.mouse.move(300 + time.time() % 1 * 99, 400)
                page.wait_for_timeout(1000)
            person.sees("We tested")
            page.wait_for_url("**/signin*")
    assert logged(ward, "viewer.sign_in") == [("known", {"how": "single sign-on"})]
    assert logged(ward, "viewer.time_out") == [("known", {})]
