import json

import numpy as np
import openpyxl
import pytest
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from tests.nodules import detector, label, mark, report, scan_cohort
from tests.support import pdf_pages, wardproof
from tests.ward import enrol, every_byte, logged, signed_in_as
from wardproof import InputError
from wardproof.catalog.report_folders import read_verified
from wardproof.pipeline import share
from wardproof.pipeline.labels import export_labels
from wardproof.pipeline.verify import verify_report
from wardproof.schemas.ct.annotations import ScanAnnotation
from wardproof.schemas.errors import NotAllowed
from wardproof.tasks.registry import read_evaluation
from wardproof.viewer.services import results
from wardproof.viewer.services.nodules import cases

KINDS = ("solid", "part_solid", "ground_glass")


def cells(metrics):
    return metrics.true_positives, metrics.false_positives, metrics.false_negatives


def test_marks_laid_out_as_the_papers_table_1_give_its_figures(session, tmp_path):
    cohort = scan_cohort(session, tmp_path, 100)
    positions = [(index % 100, 40 * (index // 100)) for index in range(243)]
    label(
        session,
        cohort,
        [
            [mark(x, 7) for nodule_scan, x in positions if nodule_scan == scan]
            for scan in range(100)
        ],
    )
    counts = {"one": (194, 23), "two": (182, 270), "three": (75, 120)}
    runs = [
        detector(
            session,
            cohort,
            name,
            [(scan, x + 2, 6, 1) for scan, x in positions[:detected]]
            + [(index % 100, 200 + 20 * (index // 100), 6, 1) for index in range(false)],
        )
        for name, (detected, false) in counts.items()
    ]
    evaluation, _ = report(session, out := tmp_path / "out", cohort, *runs)
    got = {
        name: (
            *cells(vendor),
            round(vendor.recall.value, 2),
            round(vendor.precision.value, 2),
            vendor.rank,
        )
        for name, vendor in evaluation.vendors.items()
    }
    assert got == {
        "one": (194, 23, 49, 0.80, 0.89, 1),
        "two": (182, 270, 61, 0.75, 0.40, 2),
        "three": (75, 120, 168, 0.31, 0.38, 3),
    }
    verdicts = {(pair.a, pair.b, pair.metric): pair.verdict for pair in evaluation.comparisons}
    assert verdicts["one", "two", "precision"] == "a_better"
    assert verdicts["three", "two", "recall"] == "b_better"
    assert verdicts["three", "two", "precision"] == "not_shown"
    assert "194 23 49 79.8%" in pdf_pages(out / "report.pdf")[0]
    assert all(check.passed for check in verify_report(out, None))

    share.share(session, out, copy := tmp_path / "copy", "two")
    shared = json.loads((copy / "metrics.json").read_text())
    assert list(shared["vendors"]) == ["two"]
    assert (shared["vendors"]["two"]["recall"]["value"], shared["comparisons"]) == (0.749, [])
    assert not (copy / "results").exists()
    assert "NOT FOR SHARING" not in pdf_pages(copy / "report.pdf")[0]


@pytest.fixture
def random_ward(session, tmp_path):
    """Forty scans of thirty patients, whose truth and marks are known by construction."""
    rng = np.random.default_rng(6)
    cohort = scan_cohort(session, tmp_path, 40, 30)
    nodules = [
        {
            "scan": scan,
            "x": 50 * index,
            "size": int(rng.integers(4, 20)),
            "kind": str(rng.choice(KINDS)),
        }
        | {"score": rng.integers(1, 10) / 10 if rng.random() < 0.8 else None}
        | {"error": int(rng.integers(-3, 4)), "named": str(rng.choice(KINDS))}
        for scan in range(40)
        for index in range(rng.integers(4))
    ]
    false = [
        (
            scan,
            -50 * (index + 1),
            int(rng.integers(4, 20)),
            rng.integers(1, 10) / 10,
            str(rng.choice(KINDS)),
        )
        for scan in range(40)
        for index in range(rng.integers(3))
    ]
    by_scan = [
        [
            mark(nodule["x"], nodule["size"], composition=nodule["kind"])
            for nodule in nodules
            if nodule["scan"] == scan
        ]
        for scan in range(40)
    ]
    label(session, cohort, by_scan)
    hits = [
        (
            nodule["scan"],
            nodule["x"],
            nodule["size"] + nodule["error"],
            nodule["score"],
            nodule["named"],
        )
        for nodule in nodules
        if nodule["score"]
    ]
    return cohort, nodules, false, detector(session, cohort, "acme", hits + false)


def test_each_figure_equals_a_count_made_another_way(session, tmp_path, random_ward):
    cohort, nodules, false, run = random_ward
    evaluation, _ = report(session, out := tmp_path / "out", cohort, run)
    got = evaluation.vendors["acme"]
    detected = [nodule for nodule in nodules if (nodule["score"] or 0) >= 0.5]
    shown = [row for row in false if row[3] >= 0.5]

    def expected(nodule_test, mark_test):
        hits = sum(map(nodule_test, detected))
        return hits, sum(map(mark_test, shown)), sum(map(nodule_test, nodules)) - hits

    edge = [grid.acquisition.model == "Edge" for grid in cohort.scans.grids]
    assert cells(got) == expected(lambda _: True, lambda _: True)
    assert cells(got.groups["size"]["6 to under 8 mm"]) == expected(
        lambda case: 6 <= case["size"] < 8, lambda case: 6 <= case[2] < 8
    )
    scanner = got.groups["scanner"]["SIEMENS Edge"]
    assert cells(scanner) == expected(lambda case: edge[case["scan"]], lambda case: edge[case[0]])
    assert scanner.false_positives_per_scan.value == scanner.false_positives / sum(edge)
    for kind in KINDS:
        tp, fp, fn = expected(
            lambda case, wanted=kind: case["kind"] == wanted,
            lambda case, wanted=kind: case[4] == wanted,
        )
        group = got.groups["composition"][kind]
        assert (group.recall.value, group.precision.value) == (tp / (tp + fn), tp / (tp + fp))
        positives = [nodule["score"] or 0 for nodule in nodules if nodule["kind"] == kind]
        clear = set(range(40)) - {nodule["scan"] for nodule in nodules if nodule["kind"] == kind}
        negatives = [max([0, *(row[3] for row in false if row[0] == scan)]) for scan in clear]
        area = roc_auc_score([1] * len(positives) + [0] * len(negatives), positives + negatives)
        assert getattr(got.auroc, kind).value == pytest.approx(area, abs=1e-12)
        across, up = np.transpose(got.roc_curves[kind])
        assert np.trapezoid(up, across) == pytest.approx(area, abs=1e-5)
    errors = np.array([nodule["error"] for nodule in detected])
    size = got.size_error
    assert [
        estimate.value
        for estimate in (size.bias_mm, size.absolute_mm, size.deviation_mm, size.within_2_mm)
    ] == pytest.approx(
        [errors.mean(), np.abs(errors).mean(), errors.std(), np.mean(np.abs(errors) <= 2)]
    )
    assert got.right_composition.value == np.mean(
        [nodule["named"] == nodule["kind"] for nodule in detected]
    )
    assert evaluation.cohort.patients == 30
    rows = openpyxl.load_workbook(out / "tables.xlsx")["Figures"].values
    assert ("acme", False, "cpm", pytest.approx(got.cpm.value)) in [row[:4] for row in rows]

    # The exported labels and result give the same through the command for tables.
    files = {name: tmp_path / f"{name}.csv" for name in ("nodules", "scans", "marks")}
    export_labels(session, "ct", "truth", files["nodules"], scans=files["scans"])
    uids = dict(
        line.split(",")[::-2] for line in files["scans"].read_text("utf-8-sig").splitlines()
    )
    result = json.loads((out / "results/acme.json").read_text())
    lines = [
        f"{uids[scan['scan_id']]},{nodule['x']},{nodule['y']},{nodule['z']},"
        f"{nodule['diameter']},{nodule['score']}"
        for scan in result["scans"]
        for nodule in scan["nodules"]
    ]
    files["marks"].write_text(
        "\n".join(["seriesuid,coordX,coordY,coordZ,diameter_mm,probability", *lines])
    )
    options = ("--rule", "overlap", "--scans", files["scans"], "--json")
    done = wardproof("score-nodules", files["nodules"], files["marks"], *options)
    assert json.loads(done.stdout)["cpm"]["value"] == got.cpm.value


def test_a_copy_has_no_small_cell(session, tmp_path, random_ward):
    cohort, *_, run = random_ward
    criteria = [{"metric": "recall", "at_least": 0.1, "in_each": "size"}]
    evaluation, _ = report(session, out := tmp_path / "out", cohort, run, criteria=criteria)
    share.share(session, out, copy := tmp_path / "copy", None)
    shared = read_evaluation(read_verified(copy)[0]).vendors["acme"]
    small = []
    for attribute, groups in evaluation.vendors["acme"].groups.items():
        for value, metrics in groups.items():
            if in_copy := shared.groups.get(attribute, {}).get(value):
                assert cells(in_copy) == (None,) * 3
            if any(0 < patients < 11 for patients in metrics.cell_patients):
                small.append(in_copy)
    assert small
    assert all(
        group is None or (group.recall.withheld and group.recall.value is None) for group in small
    )
    for attribute, groups in evaluation.cohort.groups.items():
        rare = {value for value, counts in groups.items() if 0 < min(counts.cell_patients) < 11}
        assert not rare & shared.groups.get(attribute, {}).keys()
    assert {criterion.outcome for criterion in shared.acceptance.criteria} == {"withheld"}
    assert all(
        estimate.withheld for estimate in (shared.right_composition, shared.froc[0].sensitivity)
    )
    assert "Under 30 patients" in pdf_pages(copy / "report.pdf")[0]
    text = (copy / "metrics.json").read_text()
    assert not any(secret in text for secret in ("cell_patients", *cohort.case_ids))


def test_a_copy_shows_only_one_of_two_groups_that_differ_by_a_patient(session, tmp_path):
    """Each of 48 patients has a nodule. The small ones, and one more, are solid."""
    cohort = scan_cohort(session, tmp_path, 48)
    sizes = [5] * 24 + [10] * 24
    kinds = ["solid"] * 25 + ["ground_glass"] * 23
    label(
        session,
        cohort,
        [[mark(0, size, composition=kind)] for size, kind in zip(sizes, kinds, strict=True)],
    )
    run = detector(
        session, cohort, "acme", [(scan, 0, sizes[scan], 0.9) for scan in range(0, 48, 2)]
    )
    report(session, out := tmp_path / "out", cohort, run, subgroups=["size", "composition"])
    share.share(session, out, copy := tmp_path / "copy", None)
    groups = read_evaluation(read_verified(copy)[0]).vendors["acme"].groups
    assert list(groups) == ["size"]
    assert [group.recall.value for group in groups["size"].values()] == [0.5, 0.5]


@pytest.fixture
def small_ward(session, tmp_path):
    cohort = scan_cohort(session, tmp_path, 5)
    by_scan = [
        [mark(0, 16), mark(100, 8, calcification="diffuse"), mark(200, 3)],
        [mark(0, 6)],
        [mark(0, 9), mark(50, 9)],
        ScanAnnotation(marks=[mark(0, 9)], unusable="metal"),
    ]
    label(session, cohort, by_scan)
    rows = [(0, -3, 8, 0.9), (0, 4, 8, 0.8), (0, 100, 8, 1), (0, 200, 3, 1), (1, 8, 4, 0.7)]
    rows += [(1, 90, 4, 0.2), (3, 0, 9, 1), (4, 0, 9, 1)]
    return cohort, detector(session, cohort, "acme", rows, failed=[2])


def test_what_counts_and_what_does_not(session, tmp_path, small_ward):
    """A failed scan's nodules are missed. An excluded scan and an unread one count for nothing."""
    cohort, run = small_ward
    evaluation, _ = report(session, tmp_path / "out", cohort, run)
    got = evaluation.vendors["acme"]
    assert (cells(got), got.status, got.unscored_scans) == ((1, 3, 3), "incomplete", 1)
    assert got.not_counted == {"on_set_aside_findings": 1, "below_the_threshold": 1}
    assert (got.false_on_set_aside, got.doubtful_marks) == (1, 2)
    assert (got.acceptance.verdict, got.acceptance.bars) == ("fail", ["too_much_unscored"])
    assert evaluation.labels.reading.excluded == {"metal artefact": 1, "not read": 1}
    low, high = proportion_confint(0.25 * 3, 3, method="wilson")
    assert got.recall.low <= low < high <= got.recall.high < 1

    wider = report(session, tmp_path / "out", cohort, run, not_counted=["calcified", "too_small"])
    assert cells(wider[0].vendors["acme"]) == (1, 2, 3)
    assert cells(
        report(session, tmp_path / "out", cohort, run, rule="luna16")[0].vendors["acme"]
    ) == (1, 1, 3)
    with pytest.raises(InputError, match="Fewer than 11 patients"):
        share.share(session, tmp_path / "out", tmp_path / "copy", None)


def test_an_override_is_logged_and_the_report_gives_both(session, tmp_path, small_ward):
    cohort, run = small_ward
    name = report(session, tmp_path / "out", cohort, run)[1]
    enrol(session, "analyst", "analyst")
    enrol(session, "stranger", "reader")
    user = signed_in_as(session, "analyst")
    lobe, miss = cases.list_cases(user, name, "doubtful", "acme")
    assert (lobe.doubt, miss.doubt) == (
        "It is a second mark on a nodule",
        "It just misses a nodule",
    )
    for item in (lobe.item, miss.item):
        (near,) = cases.open_case(user, name, "acme", item)["mark"]["nodules"]
        assert cases.override_match(user, name, "acme", item, [near["place"]]) == "detects nodule 1"
    cases.override_match(user, name, "acme", "m3", "false")  # as the rule has it
    cases.override_match(user, name, "acme", "m0", "false")
    cases.override_match(user, name, "acme", "m0", None)
    for item, ruling in [
        ("m4", [0]),
        ("m4", []),
        ("m4", "maybe"),
        ("m5", "false"),
        ("n0", "false"),
    ]:
        with pytest.raises(InputError):
            cases.override_match(user, name, "acme", item, ruling)
    for call, more in ((cases.override_match, ["false"]), (cases.open_case, [])):
        with pytest.raises(NotAllowed):
            call(signed_in_as(session, "stranger"), name, "acme", "m0", *more)
    author, entry = logged(session, "match.override")[1]
    assert (author, entry["case"], entry["tag"]) == (
        "analyst",
        f"{cohort.case_ids[1]} mark 5",
        "nodule 4",
    )

    new, folder = results.score_again(user, name, "truth")
    got = results.open_report(user, new).vendors["acme"]
    assert (cells(got), got.doubtful_reviewed) == ((1, 3, 3), 2)
    assert (cells(got.with_overrides), got.with_overrides.overrides) == ((2, 1, 2), 2)
    assert got.with_overrides.cpm.value > got.cpm.value
    text = " ".join(pdf_pages(session.root / folder / "report.pdf"))
    assert "by the rule 1 3 3" in text
    assert "with 2 overrides 2 1 2" in text
    other = report(session, tmp_path / "out", cohort, run, not_counted=["too_small"])[0]
    assert other.vendors["acme"].with_overrides.overrides == 2  # agreeing on m3 is still none
    assert b"MRN" not in every_byte(session.root)


@pytest.mark.parametrize("nodules", [[], [mark(0, 8)]])
def test_a_report_is_written_whatever_is_missing(session, tmp_path, nodules):
    cohort = scan_cohort(session, tmp_path, 2)
    label(session, cohort, [nodules, []])
    runs = [
        detector(session, cohort, "silent", []),
        detector(session, cohort, "dead", [], failed=[0, 1]),
        detector(session, cohort, "bare", [(0, 1, 0, np.nan), (1, 1, 0, np.nan)]),
    ]
    criteria = [{"metric": "recall", "at_least": 0.5, "in_each": "lobe"}]
    vendors = report(session, tmp_path / "out", cohort, *runs, criteria=criteria)[0].vendors
    assert cells(vendors["bare"]) == (len(nodules), 2 - len(nodules), 0)
    assert (vendors["bare"].cpm.value, vendors["silent"].precision.value) == (None, None)
    assert (vendors["dead"].status, vendors["dead"].rank) == ("failed", None)
    assert vendors["silent"].false_positives_per_scan.high > 1
    assert vendors["bare"].acceptance.verdict == "inconclusive"


def test_a_vendor_gains_nothing_by_what_it_leaves_out_or_where_it_files_false_marks(
    session, tmp_path
):
    cohort = scan_cohort(session, tmp_path, 40)
    label(session, cohort, [[mark(0, 9, composition="solid")]] * 40)
    hits = [(scan, 0, 9, 1, "solid") for scan in range(40)]
    runs = {
        "honest": hits,
        "coy": hits[:30] + [(scan, 0, 0, 1) for scan in range(30, 40)],
        "filer": hits + [(scan, 90, 5, 1, "ground_glass") for scan in range(40)],
    }
    criteria = [
        {"metric": "size_error.absolute_mm", "at_most": 1},
        {"metric": "right_composition", "at_least": 0.8},
        {"metric": "precision", "at_least": 0.8, "in_each": "composition"},
    ]
    runs = [detector(session, cohort, name, rows) for name, rows in runs.items()]
    vendors = report(session, tmp_path / "out", cohort, *runs, criteria=criteria)[0].vendors
    assert {
        name: [criterion.outcome for criterion in vendor.acceptance.criteria]
        for name, vendor in vendors.items()
    } == {
        "honest": ["met", "met", "met"],
        "coy": ["inconclusive", "inconclusive", "met"],
        "filer": ["met", "met", "met", "not_met"],
    }


def test_many_scans_of_few_patients_prove_little(session, tmp_path):
    cohort = scan_cohort(session, tmp_path, 24, 6)
    label(session, cohort, [[mark(0, 9)]] * 24)
    every = detector(session, cohort, "every", [(scan, 0, 9 + scan % 2, 1) for scan in range(24)])
    evaluation, _ = report(
        session, tmp_path / "out", cohort, every, detector(session, cohort, "none", [])
    )
    got = evaluation.vendors["every"]
    assert got.recall.low == pytest.approx(proportion_confint(6, 6, method="beta")[0])
    assert (got.size_error.bias_mm.value, got.size_error.bias_mm.low) == (0.5, None)
    assert {pair.verdict for pair in evaluation.comparisons} == {"not_shown"}
    assert "none made no mark at all" in pdf_pages(tmp_path / "out/report.pdf")[0]
