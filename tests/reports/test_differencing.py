"""No sum or difference of a copy's groups comes down to a few patients."""

import io
import itertools
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from tests.support import evaluation_of, pdf_pages, run_of, skilled, with_attribute
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.pipeline.publish import publish
from wardproof.reports.differencing import Cases, shareable_groups
from wardproof.schemas.ehr.summary import CohortSummary, Counts
from wardproof.schemas.evidence import History
from wardproof.tasks.registry import read_evaluation
from wardproof.tasks.risk.report.sharing import shared_copy

STAYS, LABELS = synthetic_cohort(2000, seed=6)
RUNS = [run_of("v", skilled(STAYS, LABELS, 0.7))]
PLACE = np.arange(2000)


def shareable(attributes, patients=None):
    patients = np.arange(len(attributes["a"])) if patients is None else patients
    groups = {(x, name): own == name for x, own in attributes.items() for name in np.unique(own)}
    counts = {x: {} for x in attributes}
    for (x, name), members in groups.items():
        counts[x][name] = Counts.model_construct(cell_patients=[len(set(patients[members]))])
    return shareable_groups(CohortSummary.model_construct(groups=counts), [Cases(patients, groups)])


def fewest_isolated(attributes, shown):
    """Try every way to add, subtract or skip each group and the whole."""
    columns = [attributes[x] == name for x, own in shown.items() for name in own]
    members = np.column_stack([np.ones(len(attributes["a"])), *columns])
    rows, sizes = np.unique(members, axis=0, return_counts=True)
    signs = np.array(list(itertools.product((-1, 0, 1), repeat=members.shape[1])))
    isolated = (signs @ rows.T != 0) @ sizes
    return isolated[isolated > 0].min()


@pytest.mark.parametrize("seed", range(40))
def test_no_sum_of_the_groups_left_isolates_1_to_10_patients(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(50, 400)
    a, b = rng.integers(3, size=n), rng.integers(3, size=n)
    c = rng.integers(3, size=(3, 3))[a, b] if seed % 2 else rng.integers(2, size=3)[a]
    moved = rng.choice(n, rng.integers(16), replace=False)
    c[moved] = rng.integers(3, size=len(moved))
    attributes = {"a": a.astype(str), "b": b.astype(str), "c": c.astype(str)}
    assert fewest_isolated(attributes, shareable(attributes)) > 10


@pytest.mark.parametrize(("moved", "shown"), [(0, True), (1, False), (10, False), (11, True)])
def test_two_groups_may_differ_by_none_or_by_11(moved, shown):
    attributes = {
        "a": np.where(PLACE < 900, "E", "W"),
        "b": np.where(900 + moved > PLACE, "E", "W"),
    }
    assert shareable(attributes) == {"a": ["E", "W"], "b": ["E", "W"] * shown}


def test_groups_of_one_size_can_still_differ_by_two_who_swapped():
    shifted = (PLACE > 0) & (PLACE <= 900)
    attributes = {"a": np.where(PLACE < 900, "E", "W"), "b": np.where(shifted, "E", "W")}
    assert shareable(attributes)["b"] == []


def test_a_difference_is_counted_in_patients():
    attributes = {"a": np.where(PLACE < 900, "E", "W"), "b": np.where(PLACE < 940, "E", "W")}
    assert shareable(attributes, np.where((PLACE >= 900) & (PLACE < 940), 900, PLACE))["b"] == []


def test_unrelated_attributes_keep_every_group():
    rng = np.random.default_rng(0)
    attributes = {x: rng.integers(4, size=300).astype(str) for x in "abcd"}
    assert shareable(attributes) == {x: list("0123") for x in "abcd"}


@pytest.fixture(scope="module")
def close():
    """The two wards differ by many patients, of whom one is septic."""
    first_septic = np.flatnonzero(LABELS.septic & (PLACE >= 1000))[0]
    moved = ((PLACE < 1100) & ~LABELS.septic) | (first_septic == PLACE)
    stays = with_attribute(
        STAYS,
        ward_in=np.where(PLACE < 1000, "East", "West"),
        ward_out=np.where((PLACE < 1000) | moved, "North", "South"),
    )
    return evaluation_of(stays, LABELS, RUNS, subgroups=["ward_in", "ward_out"], resamples=0)


def test_groups_that_differ_by_one_septic_patient_are_not_both_shown(close):
    assert list(shared_copy(close).cohort.groups) == ["site", "ward_in"]


def test_a_report_stored_without_newer_fields_opens_and_shares_one_attribute(close):
    stored = close.model_dump(mode="json")
    del stored["cohort"]["shareable_groups"], stored["baselines"]["always"]
    del stored["vendors"]["v"]["tuned"]["over_always"]
    stored["comparisons"] = [x for x in stored["comparisons"] if x["b"] != "baseline:always"]
    copy = shared_copy(read_evaluation(json.dumps(stored).encode()))
    assert list(copy.cohort.groups) == ["site"]
    assert copy.vendors["v"].utility == shared_copy(close).vendors["v"].utility


def test_a_withheld_groups_name_is_in_no_byte_of_a_copy(session, tmp_path):
    site = np.repeat(["PLANTEDsite", "PLANTEDnext", "main"], [3, 697, 1300])
    comment = np.where(PLACE == 5, "PLANTED NAME 1951-02-03", "unknown")
    stays = replace(STAYS, attributes={"site": site, "comment": comment})
    runs = [run_of(x, skilled(STAYS, LABELS, 0.7, seed=n)) for n, x in enumerate("abc")]
    criteria = [{"metric": "utility", "at_least": 0, "in_each": x} for x in ("site", "comment")]
    full = evaluation_of(stays, LABELS, runs, criteria=criteria, resamples=100)
    assert "PLANTED" in full.model_dump_json()
    history = History(other_plans=0, other_vendor_versions=0, other_runs=0)
    publish(session, out := tmp_path / "copy", shared_copy(full), history)
    book = zipfile.ZipFile(io.BytesIO((out / "tables.xlsx").read_bytes()))
    text = " ".join(pdf_pages(out / "report.pdf"))
    files = [x.name.encode() + x.read_bytes() for x in out.iterdir()]
    assert not any(
        b"PLANTED" in x for x in (text.encode(), *files, *map(book.read, book.namelist()))
    )
    assert "in the withheld groups of comment" in text
    assert "in site main" in text
