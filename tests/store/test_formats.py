"""Each sample was written by a wardproof of its format, with scripts/write_format_sample.py."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import wardproof
from tests.ward import enrol
from wardproof import SetupError
from wardproof.catalog.keys import replace_key
from wardproof.catalog.session import Session
from wardproof.pipeline import backup, run
from wardproof.pipeline.rounds import all_rounds
from wardproof.pipeline.validate import validate
from wardproof.schemas.ct.selection import RadiologyReport
from wardproof.store.database import FORMAT
from wardproof.store.report_sets import add_report_set, all_report_sets

# What a report says about its figures may be put differently, or say more, in a later version.
FIGURES = ("vendors", "baselines", "comparisons", "cohort")


def unpacked(format, folder):
    with tarfile.open(Path(__file__).with_name("formats") / f"{format}.tar.xz") as tar:
        tar.extractall(folder, filter="data")
    return Session()


def rows(session):
    with closing(sqlite3.connect(session.root / "workspace.sqlite")) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {table: database.execute(f"SELECT * FROM {table}").fetchall() for (table,) in tables}


def numbers(value, place=()):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from numbers(inner, (*place, key))
    elif not isinstance(value, str):
        yield place, value


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_every_format_opens_whole_and_gives_its_figures_again(format, tmp_path, monkeypatch):
    session = unpacked(format, tmp_path)
    before = rows(session)
    assert before.pop("alembic_version") == [(str(format),)]
    vendors = [f"{record.name}@{record.version}" for record in session.workspace.find("vendor")]
    assert {table: rows(session)[table] for table in before} == before
    outcome = backup.back_up(session, tmp_path / "backup")
    assert [finding.passed for finding in outcome.findings] == [True, True]
    assert outcome.locked == []

    replace_key(session, "signing")  # the samples come without one
    monkeypatch.delattr(run, "execute")  # so no vendor can run
    monkeypatch.setattr("wardproof.pipeline.report.publish", _stop_with_evaluation)
    with pytest.raises(_Evaluated) as stopped:
        validate(session, "ward", vendors, tmp_path / "out", plan_path=tmp_path / "plan.yaml")
    then = json.loads((tmp_path / "metrics.json").read_text())
    now = stopped.value.args[0]
    for metrics in (then, now):  # a later version has more baselines to compare with
        metrics["comparisons"] = {
            (pair["a"], pair["b"], pair["metric"]): pair for pair in metrics["comparisons"]
        }
    old, new = (dict(numbers({key: metrics[key] for key in FIGURES})) for metrics in (then, now))
    assert len(old) > 1000
    if then.get("intervals_version") != now["intervals_version"]:
        old = {place: value for place, value in old.items() if place[-1] not in ("low", "high")}
    assert {place: new.get(place) for place in old} == pytest.approx(old, abs=1e-9)

    if format >= 2:
        (stored,) = all_rounds(session)
        (read,) = stored.reads.latest(notes=True)
        assert (read.reader, read.answer.onset_hour, read.note) == ("ann", 3, "Invented note")
        assert stored.reads.drafts("ben") == {read.case_id: {"note": "Invented draft"}}
    if format >= 3:
        (chest,) = all_report_sets(session.workspace, session.keys)
        assert chest.reports()[0].text == "An invented nodule."
        assert chest.phrases() == {"nodule": ["nodule"]}
    enrol(session, "newcomer", "reader")
    new_set = add_report_set(
        session.workspace, session.keys, "a", [RadiologyReport("", "", "", ())], synthetic=True
    )
    assert all_report_sets(session.workspace, session.keys)[0] == new_set


class _Evaluated(Exception):
    """Drawing the PDF would take most of the time, and has its own tests."""


def _stop_with_evaluation(session, out, evaluation, *_):
    raise _Evaluated(json.loads(evaluation.model_dump_json()))


def test_a_newer_workspace_is_refused_untouched(tmp_path):
    def state():
        paths = [session.root, *session.root.rglob("*")]
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths
        }

    session = unpacked(FORMAT, tmp_path)
    with closing(sqlite3.connect(session.root / "workspace.sqlite")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = ?", [FORMAT + 1])
    before = state()
    assert "newer wardproof" in wardproof("audit", "verify", status=2).stderr
    with pytest.raises(SetupError, match="newer wardproof"):
        validate(Session(), "ward", ["reference-sirs"], tmp_path / "out")
    with pytest.raises(SetupError, match="newer wardproof"):
        backup.back_up(Session(), tmp_path / "backup")
    assert state() == before
