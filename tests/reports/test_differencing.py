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
INDEX = np.arange(2000)


def shareable(attributes, patients=None):
    patients = np.arange(len(attributes["a"])) if patients is None else patients
    groups = {
        (attribute, name): values == name
        for attribute, values in attributes.items()
        for name in np.unique(values)
    }
    counts = {attribute: {} for attribute in attributes}
    for (attribute, name), members in groups.items():
        counts[attribute][name] = Counts.model_construct(
            cell_patients=[len(set(patients[members]))]
        )
    return shareable_groups(CohortSummary.model_construct(groups=counts), [Cases(patients, groups)])


def fewest_isolated(attributes, shown):
    """Try every way to add, subtract or skip each group and the whole."""
    columns = [
        attributes[attribute] == name for attribute, names in shown.items() for name in names
    ]
    members = np.column_stack([np.ones(len(attributes["a"])), *columns])
    rows, sizes = np.unique(members, axis=0, return_counts=True)
    signs = np.array(list(itertools.product((-1, 0, 1), repeat=members.shape[1])))
    isolated = (signs @ rows.T != 0) @ sizes
    return isolated[isolated > 0].min()


@pytest.mark.parametrize("seed", range(40))
def test_no_sum_of_the_groups_left_isolates_1_to_10_patients(seed):
    rng = np.random.default_rng(seed)
    n_patients = rng.integers(50, 400)
    a = rng.integers(3, size=n_patients)
    b = rng.integers(3, size=n_patients)
    c = rng.integers(3, size=(3, 3))[a, b] if seed % 2 else rng.integers(2, size=3)[a]
    moved = rng.choice(n_patients, rng.integers(16), replace=False)
    c[moved] = rng.integers(3, size=len(moved))
    attributes = {"a": a.astype(str), "b": b.astype(str), "c": c.astype(str)}
    assert fewest_isolated(attributes, shareable(attributes)) > 10


@pytest.mark.parametrize(("moved", "shown"), [(0, True), (1, False), (10, False), (11, True)])
def test_two_groups_may_differ_by_none_or_by_11(moved, shown):
    attributes = {
        "a": np.where(INDEX < 900, "E", "W"),
        "b": np.where(900 + moved > INDEX, "E", "W"),
    }
    assert shareable(attributes) == {"a": ["E", "W"], "b": ["E", "W"] if shown else []}


def test_groups_of_one_size_can_still_differ_by_two_who_swapped():
    shifted = (INDEX > 0) & (INDEX <= 900)
    attributes = {"a": np.where(INDEX < 900, "E", "W"), "b": np.where(shifted, "E", "W")}
    assert shareable(attributes)["b"] == []


def test_a_difference_is_counted_in_patients():
    attributes = {"a": np.where(INDEX < 900, "E", "W"), "b": np.where(INDEX < 940, "E", "W")}
    assert shareable(attributes, np.where((INDEX >= 900) & (INDEX < 940), 900, INDEX))["b"] == []


def test_unrelated_attributes_keep_every_group():
    rng = np.random.default_rng(0)
    attributes = {attribute: rng.integers(4, size=300).astype(str) for attribute in "abcd"}
    assert shareable(attributes) == {attribute: list("0123") for attribute in "abcd"}


@pytest.fixture(scope="module")
def close():
    """The two wards differ by many patients, of whom one is septic."""
    first_septic = np.flatnonzero(LABELS.septic & (INDEX >= 1000))[0]
    moved = ((INDEX < 1100) & ~LABELS.septic) | (first_septic == INDEX)
    stays = with_attribute(
        STAYS,
        ward_in=np.where(INDEX < 1000, "East", "West"),
        ward_out=np.where((INDEX < 1000) | moved, "North", "South"),
    )
    return evaluation_of(stays, LABELS, RUNS, subgroups=["ward_in", "ward_out"], resamples=0)


def test_groups_that_differ_by_one_septic_patient_are_not_both_shown(close):
    assert list(shared_copy(close).cohort.groups) == ["site", "ward_in"]


def test_a_report_stored_without_newer_fields_opens_and_shares_one_attribute(close):
    stored = close.model_dump(mode="json")
    del stored["cohort"]["shareable_groups"], stored["baselines"]["always"]
    del stored["vendors"]["v"]["tuned"]["over_always"]
    stored["comparisons"] = [
        pair for pair in stored["comparisons"] if pair["b"] != "baseline:always"
    ]
    copy = shared_copy(read_evaluation(json.dumps(stored).encode()))
    assert list(copy.cohort.groups) == ["site"]
    assert copy.vendors["v"].utility == shared_copy(close).vendors["v"].utility


def test_a_withheld_groups_name_is_in_no_byte_of_a_copy(session, tmp_path):
    site = np.repeat(["PLANTEDsite", "PLANTEDnext", "main"], [3, 697, 1300])
    comment = np.where(INDEX == 5, "PLANTED NAME 1951-02-03", "unknown")
    stays = replace(STAYS, attributes={"site": site, "comment": comment})
    runs = [run_of(name, skilled(STAYS, LABELS, 0.7, seed=seed)) for seed, name in enumerate("abc")]
    criteria = [
        {"metric": "utility", "at_least": 0, "in_each": name} for name in ("site", "comment")
    ]
    full = evaluation_of(stays, LABELS, runs, criteria=criteria, resamples=100)
    assert "PLANTED" in full.model_dump_json()
    history = History(other_plans=0, other_vendor_versions=0, other_runs=0)
    out = tmp_path / "copy"
    publish(session, out, shared_copy(full), history)
    book = zipfile.ZipFile(io.BytesIO((out / "tables.xlsx").read_bytes()))
    text = " ".join(pdf_pages(out / "report.pdf"))
    files = [path.name.encode() + path.read_bytes() for path in out.iterdir()]
    assert not any(
        b"PLANTED" in content
        for content in (text.encode(), *files, *map(book.read, book.namelist()))
    )
    assert "in the withheld groups of comment" in text
    assert "in site main" in text
