import re
import shutil
import socket
import ssl
import subprocess

import httpx
import pytest
from websockets.sync.client import connect

from tests.support import skip_or_fail
from tests.viewer.harness import Viewer
from tests.ward import PASSWORD, READERS
from wardproof import InputError
from wardproof.viewer.tls import tls_context

URL = "https://viewer.example"


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    if not shutil.which("openssl"):
        skip_or_fail("No openssl. Install Debian's package openssl.")
    folder = tmp_path_factory.mktemp("tls")
    for command in (
        "req -x509 -newkey ed25519 -nodes -subj /CN=viewer -addext subjectAltName=IP:127.0.0.1 "
        "-keyout key -out cert",
        "genpkey -algorithm ed25519 -out other",
        "pkey -in key -aes256 -passout pass:secret -out locked",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True)
    (folder / "text").write_text("no PEM")
    return folder


def test_a_reader_signs_in_and_opens_the_stream_over_tls_and_only_so(ward, pems):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"https://127.0.0.1:{port}"
    trust = ssl.create_default_context(cafile=pems / "cert")
    with (
        Viewer("--url", url, "--tls-cert", pems / "cert", "--tls-key", pems / "key", port=port),
        httpx.Client(verify=trust, trust_env=False, timeout=60) as client,
    ):
        reply = client.post(f"{url}/signin", data={"name": READERS[0], "password": PASSWORD})
        cookie, *flags = reply.headers["set-cookie"].split("; ")
        assert {"Secure", "HttpOnly"} <= set(flags)
        address = f"wss://127.0.0.1:{port}/_stcore/stream"
        headers = {"Cookie": cookie}
        with connect(address, ssl=trust, origin=url, additional_headers=headers, proxy=None) as ws:
            assert ws.ping().wait(30)
        with pytest.raises(httpx.TransportError):
            client.get(f"http://127.0.0.1:{port}/signin")


def test_nothing_older_than_tls_1_2_is_offered(pems):
    assert tls_context(pems / "cert", pems / "key", URL).minimum_version >= ssl.TLSVersion.TLSv1_2


@pytest.mark.parametrize(
    ("certificate", "key", "url", "message"),
    [
        ("cert", None, URL, "Give both --tls-cert and --tls-key"),
        (None, "key", URL, "Give both --tls-cert and --tls-key"),
        ("cert", "key", None, "give --url as https://"),
        ("cert", "key", "http://viewer.example", "give --url as https://"),
        ("cert", "absent", URL, "absent: No such file"),
        ("cert", "locked", URL, "locked has a passphrase"),
        ("cert", "other", URL, "other are not a certificate and its own key"),
        ("text", "key", URL, "key are not a certificate and its own key"),
    ],
)
def test_tls_that_cannot_work_is_refused_with_the_reason(pems, certificate, key, url, message):
    with pytest.raises(InputError, match=re.escape(message)):
        tls_context(certificate and pems / certificate, key and pems / key, url)
