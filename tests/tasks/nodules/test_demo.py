import json

from tests.support import pdf_pages
from wardproof.pipeline.demo import demo
from wardproof.pipeline.rounds import all_rounds
from wardproof.tasks.nodules import demo as scan_demo


def test_the_demo_runs_on_phantoms_with_no_engine_and_again(
    session, tmp_path, no_engine, monkeypatch
):
    monkeypatch.setattr(scan_demo, "SCANS", 6)
    out = tmp_path / "out"
    first = demo(session, out, task="nodules").evaluation
    metrics = (out / "metrics.json").read_bytes()
    assert first.vendors["reference-blobs"].recall.value > 0.6
    assert json.loads(metrics)["task"] == "nodules"
    for page in pdf_pages(out / "report.pdf"):
        assert "SYNTHETIC PATIENTS · SIMULATED READERS" in page
    demo(session, out, task="nodules")
    assert (out / "metrics.json").read_bytes() == metrics
    assert [(stored.round.name, stored.closed) for stored in all_rounds(session)] == [
        ("simulated", True),
        ("try-it", False),
    ]
