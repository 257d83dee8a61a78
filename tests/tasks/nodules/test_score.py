import gzip
import json

import numpy as np
import pytest

from tests.support import real_data, wardproof
from wardproof import InputError
from wardproof.catalog.session import Progress
from wardproof.tasks.nodules.metrics import matching
from wardproof.tasks.nodules.score import score_nodules

PLACE = "seriesuid,coordX,coordY,coordZ"
NODULES = f"{PLACE},diameter_mm\n1.2.1,10,-20.5,30,8\n1.2.2,0,0,0,6\n"
MARKS = f"{PLACE},probability\n1.2.1,11,-20.5,30,0.9\n1.2.3,5,5,5,0.25\n"


def scored(tmp_path, nodules=NODULES, marks=MARKS, scans=None, rule="luna16", **options):
    paths = {}
    for name, text in {"nodules": nodules, "marks": marks, "scans": scans}.items():
        if text is not None:
            paths[name] = tmp_path / f"{name}.csv"
            paths[name].write_text(text, newline="")
    return score_nodules(
        rule, paths["nodules"], paths["marks"], Progress(), scans_path=paths.get("scans"), **options
    )


def test_a_real_detector_gets_the_challenges_own_figures(monkeypatch):
    data = real_data("luna16", "luna16.grand-challenge.org")
    expected = json.loads((data / "expected.json").read_text())
    files = [
        data / name
        for name in (
            "annotations.csv",
            expected["submission"],
            "seriesuids.csv",
            "annotations_excluded.csv",
        )
    ]
    done = wardproof(
        "score-nodules",
        *files[:2],
        "--rule",
        "luna16",
        "--scans",
        files[2],
        "--excluded",
        files[3],
        "--json",
    )
    official = json.loads(done.stdout)
    monkeypatch.setattr(matching, "MARK_LIMIT", 10**6)
    unlimited = score_nodules(
        "luna16", *files[:2], Progress(), scans_path=files[2], excluded_path=files[3], resamples=0
    )
    for got, wanted in (
        (official, expected["official"]),
        (unlimited.model_dump(), expected["without_mark_limit"]),
    ):
        counts = [name for name in wanted if name.startswith(("true", "false", "ignored"))]
        assert [got[name] for name in counts] == [wanted[name] for name in counts]
        assert got["ignored_over_mark_limit"] == 55_677 - wanted["marks_scored"]
        assert got["cpm"]["value"] == pytest.approx(wanted["cpm"], abs=1e-9)
        assert [point["sensitivity"]["value"] for point in got["froc"]] == pytest.approx(
            wanted["sensitivity"], abs=1e-9
        )
    for ours, theirs in (("low", "lower"), ("high", "upper")):
        bounds = [point["sensitivity"][ours] for point in official["froc"]]
        assert bounds == pytest.approx(expected["bootstrap_95"][theirs], abs=0.012)


@pytest.mark.parametrize(
    ("true", "false", "rates"),
    [(194, 23, (0.80, 0.89)), (182, 270, (0.75, 0.40)), (75, 120, (0.31, 0.38))],
)
def test_marks_laid_out_as_the_multi_vendor_study_counted_them(true, false, rates, tmp_path):
    nodules = [f"s{index % 100},{index // 100 * 40},0,0,8" for index in range(243)]
    marks = [f"s{index % 100},{index // 100 * 40},3,4,5" for index in range(true)]
    marks += [
        f"s{index % 100},{index // 100 * 40},9,0,5" for index in range(false)
    ]  # near, but not touching
    marks += [f"s{index},0,-60,1,5" for index in range(5)]
    tables = [
        [f"{PLACE},diameter_mm", *rows]
        for rows in (nodules, marks, [f"s{index},0,-60,0,6" for index in range(8)])
    ]
    (calcified := tmp_path / "calcified.csv").write_text("\n".join(tables[2]))
    got = scored(tmp_path, *map("\n".join, tables[:2]), rule="overlap", excluded_path=calcified)
    assert (got.true_positives, got.false_positives, got.false_negatives) == (
        true,
        false,
        243 - true,
    )
    assert (round(got.recall.value, 2), round(got.precision.value, 2)) == rates
    assert (got.ignored_on_excluded_findings, got.cpm.value) == (5, None)


def test_listed_scans_all_count_and_no_other_does(tmp_path):
    got = scored(tmp_path, marks=MARKS + "9.9,0,0,0,1\n", scans="1.2.1\n1.2.2\n1.2.3\n1.2.4\n")
    assert (got.scans, got.false_positives_per_scan.value, got.ignored_on_unlisted_scans) == (
        4,
        0.25,
        1,
    )
    silent = scored(tmp_path, marks=f"{PLACE},probability\n")
    assert (silent.recall.value, silent.precision.value, silent.cpm.value) == (0, None, 0)
    assert scored(tmp_path, nodules=f"{PLACE},diameter_mm\n").cpm.value is None


def test_a_patients_scans_are_resampled_together(tmp_path):
    nodules = "\n".join([f"{PLACE},diameter_mm", *(f"s{index},0,0,0,8" for index in range(400))])
    marks = "\n".join([f"{PLACE},probability", *(f"s{index},0,0,0,1" for index in range(200))])
    scans = "\n".join(
        ["Series UID;Patient ID", *(f"s{index};p{index // 4}" for index in range(400))]
    )
    apart, together = (scored(tmp_path, nodules, marks, listed).recall for listed in (None, scans))
    assert apart.high - apart.low == pytest.approx(2 * 1.96 * np.sqrt(0.25 / 400), rel=0.12)
    assert together.high - together.low == pytest.approx(2 * 1.96 * np.sqrt(0.25 / 100), rel=0.12)


def test_files_as_people_save_them_score_alike(tmp_path):
    clean = scored(tmp_path, scans="1.2.1\n1.2.2\n1.2.3")
    nodules = "\ufeffReference\r\n\r\n" + NODULES.upper().replace(",", ";").replace(
        "-20.5", "\u221220,5"
    )
    marks = MARKS.replace(",", "\t").replace("0.25", "2,5E-1") + "\t\t\t\t\n"
    assert scored(tmp_path, nodules, marks, '\ufeff"1.2.3"\r\n\r\n1.2.1,\r\n 1.2.2\r\n') == clean
    (packed := tmp_path / "marks.csv.gz").write_bytes(gzip.compress(MARKS.encode())[:-9])
    assert (
        "cut short"
        in wardproof(
            "score-nodules", tmp_path / "nodules.csv", packed, "--rule", "overlap", status=2
        ).stderr
    )
    packed.write_bytes(gzip.compress(MARKS.encode()))
    assert (
        "50.0%"
        in wardproof("score-nodules", tmp_path / "nodules.csv", packed, "--rule", "overlap").stdout
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"marks": MARKS + "1.2.1,1,x,1,1\n"}, "marks.csv, line 4, column coordY: not a number"),
        ({"marks": MARKS + "1.2.1,1,1_0,1,1\n"}, "line 4, column coordY: not a number"),
        ({"marks": MARKS + "1.2.1,1,1,1,nan\n"}, "line 4, column probability: it has no value"),
        ({"marks": MARKS + "1.2.1,1,1,1e200,1\n"}, "line 4, column coordZ: it is too large"),
        ({"marks": MARKS + ",1,1,1,1\n"}, "line 4, column seriesuid"),
        ({"marks": MARKS + "1.2.1,1,1,1,1\n" * 5000}, "more than 5,000"),
        ({"marks": NODULES}, "no column probability"),
        ({"marks": NODULES + "1.2.1,1,1,1,-1\n", "rule": "overlap"}, "it is negative"),
        ({"nodules": NODULES + "1.2.1,1,1,1,0\n"}, "nodules.csv, line 4, column diameter_mm"),
        ({"scans": "1.2.1\n1.2.1\n"}, "scans.csv, line 2"),
        ({"scans": "Our scans\n1.2.1\n"}, "scans.csv, line 1"),
        ({"scans": "uid\n1.2.1\n"}, "scans.csv, line 1"),
        ({"scans": "7.7\n"}, "has none of the scans"),
        ({"scans": "1.2.3\n"}, "nodules.csv has none of the scans"),
        ({"scans": "seriesuid,patient_id\n1.2.1,NA\n"}, "column patient_id"),
        ({"scans": ""}, "lists no scan"),
    ],
)
def test_bad_input_is_named(files, message, tmp_path):
    with pytest.raises(InputError, match=message):
        scored(tmp_path, **files)


def tables_with(first, second):
    return {
        "nodules": f"{PLACE},diameter_mm\n222,0,0,0,8\n{first},0,0,0,8\n",
        "marks": f"{PLACE},probability\n{second},0,0,0,.9\n222,0,0,0,.9\n",
    }


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("10", "010", "leading zeros"),
        ("LIDC-0001", "LIDC-1", "leading zeros"),
        ("0010", "10.0", "leading zeros"),
        ("10", "10.0", "how a number is written"),
        ("100000", "1e5", "how a number is written"),
        ("120000", "1.2E+05", "how a number is written"),
        ("ct7", "CT7", "capital letters"),
        ("CT7", "CT 7", "spaces or quotes"),
        ("CT7", "CT7\u200b", "spaces or quotes"),
        ("010", "'010", "spaces or quotes"),
    ],
)
def test_one_scan_spelled_in_two_ways_is_refused_wherever_they_are(first, second, cause, tmp_path):
    between = rf"nodules.csv, line 3 and .*marks.csv, line 2 .* only by {cause},"
    with pytest.raises(InputError, match=between):
        scored(tmp_path, **tables_with(first, second))
    (other := tmp_path / "other.csv").write_text(tables_with(second, second)["nodules"])
    alike = tables_with(first, first)
    for changed in (
        {"scans": f"seriesuid\n222\n{second}\n"},
        {"scans": f"seriesuid\n222\n{first}\n{second}\n"},
        {"scans": f"seriesuid,patient_id\n222,{first}\n{first},{second}\n"},
        {"marks": f"{alike['marks']}{second},1,1,1,.2\n"},
        {"excluded_path": other},
    ):
        with pytest.raises(InputError, match=cause):
            scored(tmp_path, **alike | changed)


@pytest.mark.parametrize(
    ("first", "second"),
    [("1.2.1", "1.2.10"), ("1.1", "1.10"), ("10", "100"), ("max-01", "sum2"), ("maxine", "a")],
)
def test_ids_that_only_look_alike_or_like_totals_are_scans_of_their_own(first, second, tmp_path):
    assert scored(tmp_path, **tables_with(first, second), resamples=0).scans == 3


def test_ids_that_a_spreadsheet_rounded_are_refused_even_if_all_tables_agree(tmp_path):
    with pytest.raises(InputError, match="line 3: a spreadsheet has rounded this scan id"):
        scored(tmp_path, **tables_with("1.23457E+11", "1.23457E+11"))


@pytest.mark.parametrize(
    "label",
    ["Total", "TOTAL:", "Grand Total", "222 Total", "Sum", "Mean (n=2)", "Average", "mm", "units"],
)
def test_a_row_of_totals_is_no_nodule_mark_or_scan(label, tmp_path):
    for table in (
        {"nodules": f"{NODULES}{label},60,60,60,14\n"},
        {"nodules": f"{NODULES}{label},,,,14\n"},
        {"marks": f"{MARKS}{label},60,60,60,1.15\n"},
        {"scans": f"seriesuid\n1.2.1\n1.2.2\n{label}\n"},
    ):
        with pytest.raises(InputError, match=r"line 4, column seriesuid: .* totals.*Remove"):
            scored(tmp_path, **table)
