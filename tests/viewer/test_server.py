import itertools
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support import wardproof
from tests.viewer.harness import Viewer
from tests.ward import (
    OTHERS,
    PASSWORD,
    READERS,
    VENDORS,
    form,
    logged,
    open_round,
    report_name,
    sql,
)
from wardproof.pipeline.audit import verify_log

PAGES = ["/", "/read", "/answers", "/results", "/cases", "/rounds", "/runs", "/audit"]
STREAMLITS = [
    "/media/a.pdf",
    "/_stcore/metrics",
    "/_stcore/upload_file/a/b",
    "/app/static/a",
    "/component/a",
    "/_stcore/agent/openapi.json",
]


def stream(viewer, client=None, origin=None):
    cookie = (
        "; ".join(f"{name}={value}" for name, value in client.cookies.items()) if client else ""
    )
    address = viewer.url.replace("http", "ws") + "/_stcore/stream"
    return connect(
        address, origin=origin or viewer.url, additional_headers={"Cookie": cookie}, proxy=None
    )


def test_a_stranger_gets_only_the_sign_in_page_and_a_reader_no_result(ward, viewer):
    open_round(ward, OTHERS[:1])
    pdf = f"/api/reports/{report_name(ward)}.pdf"
    stranger = viewer.client()
    for path in PAGES:
        assert stranger.get(path).headers["location"].startswith("/signin")
    for path in (pdf, "/api/presence", "/static/js/a.js", "/_stcore/host-config", *STREAMLITS):
        assert stranger.get(path).status_code == 401
    assert stranger.post("/api/answer", json=form(OTHERS[0])).status_code == 401
    with pytest.raises(InvalidStatus), stream(viewer):
        pass

    reader = viewer.client(READERS[0])
    analyst = viewer.client("analyst")
    tag = {
        "report": report_name(ward),
        "case_id": OTHERS[0],
        "vendor": VENDORS[0],
        "tag": "chronic",
    }
    assert (reader.get(pdf).status_code, reader.post("/api/tag", json=tag).status_code) == (
        403,
        403,
    )
    assert analyst.post("/api/answer", json=form(OTHERS[0])).status_code == 403
    got = analyst.get(pdf)
    assert (got.content[:4], got.headers["cache-control"]) == (b"%PDF", "no-store")
    assert [reader.get(path).status_code for path in STREAMLITS] == [404] * len(STREAMLITS)
    for body in (b"[1]", b"\xff", b'{"cohort": 1}'):
        assert reader.post("/api/answer", content=body).status_code == 400
    assert reader.post("/api/draft", content=b" " * 530_000).status_code == 413
    assert stranger.post("/signin", content=b" " * 70_000).status_code == 413

    with stream(viewer, reader) as opened:
        assert opened.ping().wait(30)
    other = "http://127.0.0.1:1"
    with pytest.raises(InvalidStatus), stream(viewer, reader, other):
        pass
    assert (
        reader.post("/api/answer", json=form(OTHERS[0]), headers={"Origin": other}).status_code
        == 403
    )
    assert reader.get("/", headers={"Host": "other.example"}).status_code == 400
    token = dict(reader.cookies)
    reader.post("/signout")
    assert (
        httpx.get(viewer.url + "/api/presence", cookies=token, trust_env=False).status_code == 401
    )


def test_it_listens_on_loopback_says_when_its_port_is_taken_and_stops_cleanly(viewer):
    table = Path("/proc/net/tcp").read_text().splitlines()
    listening = [line.split()[1] for line in table if line.split()[3] == "0A"]
    assert [address for address in listening if address.endswith(f":{viewer.port:04X}")] == [
        f"0100007F:{viewer.port:04X}"
    ]
    assert "Give another --port" in wardproof("viewer", "--port", viewer.port, status=2).stderr
    viewer.process.terminate()
    assert viewer.process.wait(30) == 0


def test_behind_a_proxy_the_cookie_is_secure_and_next_stays_on_the_site(ward):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Viewer("--url", "https://wardproof.example", port=port) as viewer:
        proxied = {"Host": "wardproof.example", "Origin": "https://wardproof.example"}
        fields = {"name": "analyst", "password": PASSWORD}
        for wanted, sent in (
            ("/cases?list=missed",) * 2,
            ("//other.example", "/"),
            ("/\\other", "/"),
        ):
            got = viewer.client().post(
                "/signin", params={"next": wanted}, data=fields, headers=proxied
            )
            assert got.headers["location"] == sent
        assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(got.headers["set-cookie"].split("; "))


def test_ten_readers_at_once_and_kills_during_saves_lose_no_acknowledged_answer(ward, viewer):
    stored = open_round(ward, None, readers=READERS)
    rng = random.Random(3)
    clients = {name: viewer.client(name) for name in READERS}
    work = {
        reader: enumerate(
            itertools.cycle(stored.cases.ids[stored.assigned_to(reader)][:5].tolist())
        )
        for reader in READERS
    }
    acknowledged = set()
    unanswered = set()

    def save_until_killed(reader):
        for number, case in work[reader]:
            try:
                response = clients[reader].post("/api/answer", json=form(case, note=str(number)))
            except httpx.TransportError:
                unanswered.add((reader, case, str(number)))
                return
            assert response.status_code == 200, response.text
            acknowledged.add((reader, case, str(number)))

    for kills in range(1, 5):
        with ThreadPoolExecutor(10) as pool:
            saving = [pool.submit(save_until_killed, reader) for reader in READERS]
            while len(acknowledged) < 60 * kills and not any(future.done() for future in saving):
                time.sleep(0.01)
            time.sleep(rng.random() / 20)
            viewer.kill()
        for future in saving:
            future.result()
        viewer.start()
    kept = [(read.reader, read.case_id, read.note) for read in stored.reads.versions(notes=True)]
    assert acknowledged <= set(kept) <= acknowledged | unanswered
    assert {reader for reader, *_ in acknowledged} == set(READERS)
    assert len(kept) == len(set(kept)) == len(logged(ward, "read.save")) >= 240
    assert all(finding.passed for finding in verify_log(ward, None))
    assert sql(ward, "PRAGMA integrity_check") == [("ok",)]
