import json

import numpy as np
import pytest

import wardproof as api
from tests.support import wardproof, write_cohort
from wardproof.cohort.ehr.physionet import read_cohort
from wardproof.files.tables.psv import write_table
from wardproof.tasks.risk.metrics.baselines import sirs


def write_sirs(folder, stays):
    answers = sirs(stays)
    values = np.column_stack([answers.risk, answers.alert])
    folder.mkdir()
    for stay, name in enumerate(stays.timeline.stay_ids):
        table = write_table(
            ["PredictedProbability", "PredictedLabel"], values[stays.timeline.slice(stay)]
        )
        (folder / f"{name}.psv").write_bytes(table)
    return folder


@pytest.fixture
def folders(tmp_path):
    stays, _ = write_cohort(tmp_path / "labels", 60)
    return tmp_path / "labels", write_sirs(tmp_path / "predictions", stays)


def test_real_files_give_the_published_figures_both_ways(first_thousand, expected, tmp_path):
    predictions = write_sirs(tmp_path / "predictions", read_cohort([first_thousand])[0])
    want = expected["sirs"]["results"]["setA_first1000"]
    printed = wardproof("score", first_thousand, predictions, "--official").stdout
    numbers = "|".join(map(str, want["official"].values()))
    assert printed == f"AUROC|AUPRC|Accuracy|F-measure|Utility\n{numbers}\n"
    got = json.loads(wardproof("score", first_thousand, predictions, "--json").stdout)
    assert got["hourly"]["auroc"]["value"] == pytest.approx(
        want["sklearn"]["roc_auc_score"], abs=1e-9
    )
    assert got["utility"]["value"] == pytest.approx(want["official"]["utility"], abs=1e-9)
    assert got["utility"]["low"] < got["utility"]["value"] < got["utility"]["high"]
    assert (got["status"], got["look_ahead"]) == ("complete", "not_checked")


def test_files_pair_by_name_and_an_extra_one_changes_nothing(folders):
    before = api.score(*folders)
    (folders[1] / "a-first.psv").write_text("PredictedProbability|PredictedLabel\n1|1\n")
    after = api.score(*folders)
    assert after["hourly"] == before["hourly"]
    assert [fault["cause"] for fault in after["faults"]] == ["unknown_stay"]


def test_what_is_missing_or_invalid_is_named_and_stays_in_the_denominator(folders):
    whole = api.score(*folders)
    gone, short, invalid = sorted(folders[1].iterdir())[:3]
    lost = sum(len(path.read_text().splitlines()) - 1 for path in (gone, short)) + 1
    gone.unlink()
    short.write_text("".join(short.read_text().splitlines(keepends=True)[:-1]))
    lines = invalid.read_text().splitlines()
    invalid.write_text("\n".join([*lines[:3], "1.5|1", *lines[4:]]))
    done = wardproof("score", *folders, "--json", status=1)
    got = json.loads(done.stdout)
    assert (got["status"], got["unscored_stays"], got["unscored_hours"]) == ("incomplete", 3, lost)
    assert sum(got["hourly"]["confusion"].values()) == sum(whole["hourly"]["confusion"].values())
    for place in (gone.name, short.name, f"{invalid.name}, line 4, column PredictedProbability"):
        assert place in done.stderr
    assert "60 files" in wardproof("score", *folders, "--official", status=2).stderr


def test_labels_alone_will_do_and_a_plan_sets_the_utility(tmp_path):
    for name, text in {
        "l/a.psv": "SepsisLabel\n0\n1\n",
        "l/b.psv": "SepsisLabel\n0\n",
        "p/a.psv": "PredictedProbability|PredictedLabel\n0|0\n1|1\n",
        "p/b.psv": "PredictedProbability|PredictedLabel\n1|1\n",
        "plan.yaml": "utility: {u_fp: -0.5}",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    got = api.score(tmp_path / "l", tmp_path / "p", plan=tmp_path / "plan.yaml")
    assert got["utility"]["value"] == pytest.approx((1 - 0.5) / (5 / 6 + 1))


def test_the_table_shows_each_figure_with_its_interval(folders):
    utility = api.score(*folders)["utility"]
    line = next(
        line for line in wardproof("score", *folders).stdout.splitlines() if "Utility" in line
    )
    assert f"{utility['value']:.3f} (".replace("-", "\N{MINUS SIGN}") in line
