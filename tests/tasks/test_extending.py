"""A fourth task works by adding a folder, and an entry to each registry, to a copy of wardproof."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from sklearn.metrics import roc_auc_score

from tests.support import ROOT, pdf_pages, rogue, write_cohort, write_manifest
from tests.vendors.acts import risk

# Each is added after the text beside it. docs/extending.md shows the same three.
ENTRIES = {
    "schemas/task_names.py": ('"agent"', ', "long_stay"'),
    "tasks/registry.py": (
        "return AgentTask()\n",
        """        case "long_stay":
            from wardproof.tasks.long_stay.task import LongStayTask

            return LongStayTask()
""",
    ),
    "tasks/runners.py": (
        "return AgentRunner()\n",
        """        case "long_stay":
            from wardproof.tasks.long_stay.runner import LongStayRunner

            return LongStayRunner()
""",
    ),
}


def copy_with_the_toy_task(folder):
    package = shutil.copytree(ROOT / "wardproof", folder / "wardproof")
    shutil.copytree(ROOT / "tests/tasks/long_stay", package / "tasks/long_stay")
    for file, (anchor, entry) in ENTRIES.items():
        source = (package / file).read_text()
        assert source.count(anchor) == 1
        (package / file).write_text(source.replace(anchor, anchor + entry))


def test_a_fourth_task_runs_from_import_to_a_signed_pdf(tmp_path, rogue_image):
    def wardproof(*arguments, status=0):
        command = [sys.executable, "-m", "wardproof", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done.stdout

    copy_with_the_toy_task(tmp_path)
    stays, _ = write_cohort(tmp_path / "stays", n_stays=200)
    manifest = write_manifest(tmp_path, rogue(rogue_image, "hourly", "plain", task="long_stay"))
    (tmp_path / "plan.yaml").write_text("criteria: [{metric: long_stay_auroc, at_least: 0.9}]")

    wardproof("cohort", "import", "stays", "--name", "icu")
    wardproof(
        "validate", "--cohort", "icu", "--vendor", manifest, "--plan", "plan.yaml", "--out", "out"
    )
    wardproof("report", "share", "out", "--out", "copy")
    assert "0 synthetic stays unscored" in wardproof("vendor", "check", manifest)
    wardproof("demo", "--task", "long_stay", "--out", "demo", status=2)
    assert "its last verdict is Fail" in wardproof("compare", "out", "out", status=1)

    timeline = stays.timeline
    risks = list(map(risk, timeline.first_hours.tolist(), stays.values["Age"][timeline.starts]))
    expected = roc_auc_score(timeline.last_hours > 48, risks)
    model = json.loads((tmp_path / "out/metrics.json").read_text())["vendors"]["plain"]
    assert model["long_stay_auroc"]["value"] == pytest.approx(expected)
    assert model["acceptance"]["verdict"] == "fail"
    for folder in ("out", "copy"):
        assert "as they were signed" in wardproof("verify", folder)
        first_page = pdf_pages((tmp_path / folder / "report.pdf").read_bytes())[0]
        assert "first hour of 200 ICU stays" in first_page
        assert f"{expected:.3f}" in first_page


def test_the_manual_shows_the_entries_that_are_tested():
    manual = re.sub(r"\s+", " ", (ROOT / "docs/extending.md").read_text())
    for _, entry in ENTRIES.values():
        assert re.sub(r"\s+", " ", entry).strip() in manual
