"""The audit from the pipeline's side: a one-row stay, and runs that an earlier method judged."""

from dataclasses import replace

import pytest

from tests.support import rogue, write_cohort, write_manifest
from wardproof.catalog.ehr_cohorts import find_cohort, import_cohort, load_cohort
from wardproof.catalog.runs import load_run
from wardproof.pipeline.run import obtain_run
from wardproof.pipeline.vendors import add_vendor
from wardproof.schemas.base import digest
from wardproof.schemas.runs import RunRecord
from wardproof.tasks.risk.run.results import PREDICTIONS_CODEC


@pytest.fixture
def obtain(session, rogue_image, tmp_path):
    """Run a model that crashes on a one-row file, on 30 stays of which one has one row."""
    write_cohort(tmp_path / "ward", 30)
    first = min((tmp_path / "ward").iterdir())
    first.write_text("".join(first.read_text().splitlines(keepends=True)[:2]))
    import_cohort(session, [tmp_path / "ward"], "ward")
    cohort = load_cohort(session, find_cohort(session, "ward"))
    manifest = write_manifest(tmp_path, rogue(rogue_image, "physionet2019", "two-rows"))
    vendor = add_vendor(session, manifest)
    return lambda: obtain_run(session, cohort, vendor, jobs=None, rerun=False).run


def test_a_crash_on_one_row_is_cleared_and_an_earlier_conviction_is_not_reused(session, obtain):
    run = obtain()
    assert (run.record.look_ahead, run.causes.tolist()) == ("not_detected", ["crashed"] + [""] * 29)

    def store_as_of_method_1(verdict, number):
        (record, *_) = session.workspace.find("run")
        details = {key: value for key, value in record.details.items() if key != "audit_method"}
        details |= {"look_ahead": verdict, "audit": details["audit"] | {"verdict": verdict}}
        hashed = digest(RunRecord.model_validate(details))
        old = replace(record, version=number, details=details, hash=hashed)
        session.workspace.add(old)
        return old

    cleared = store_as_of_method_1("not_detected", "2")
    assert obtain().hash == cleared.hash
    convicted = store_as_of_method_1("detected", "3")
    again = obtain()
    assert again.record.look_ahead == "not_detected"
    assert obtain().hash == again.hash
    assert len(session.workspace.find("run")) == 4
    stored = load_run(session, convicted, PREDICTIONS_CODEC)
    assert stored.record.look_ahead == "detected"  # for its own report
