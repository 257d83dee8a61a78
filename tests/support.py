"""Small builders that tests share."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from pypdf import PdfReader

from wardproof.cohort.icu.synthetic import synthetic_cohort
from wardproof.metrics.resampling import resample
from wardproof.metrics.sepsis import SepsisStatistic
from wardproof.metrics.truth import Truth
from wardproof.schemas.labels import Labels
from wardproof.schemas.plan import UtilityParameters
from wardproof.schemas.stays import Timeline
from wardproof.schemas.variables import LABEL, VARIABLES
from wardproof.tables.psv import write_table

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "wardproof"]


def lacking(reason):
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def wardproof(*arguments, status=0):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def timeline_of(lengths, first_hours=1, patients=None):
    ids = np.array([f"s{n:05d}" for n in range(len(lengths))])
    first = np.broadcast_to(first_hours, len(lengths)).astype(np.int64)
    return Timeline(ids, ids if patients is None else np.array(patients), first, np.array(lengths))


def labels_of(onsets, known=True):
    onsets = np.array(onsets, dtype=float)
    return Labels(
        onsets, np.broadcast_to(known, len(onsets)) & ~np.isnan(onsets), np.full(len(onsets), "")
    )


def figures_of(timeline, labels, answers, resamples=0, **utility):
    statistic = SepsisStatistic(Truth(timeline, labels, UtilityParameters(**utility)), answers)
    draws = resample({0: statistic}, timeline.patient_ids, resamples=resamples, seed=0)
    return statistic.figures(draws[0])


def write_cohort(folder, n_stays=40, seed=3):
    """Write labelled synthetic .psv files, and return the stays and labels in them."""
    stays, labels = synthetic_cohort(n_stays, seed=seed)
    timeline = stays.timeline
    positive = timeline.hours >= labels.onset_hours[timeline.stay_of_row] - 6
    values = np.column_stack([*stays.values.values(), positive])
    folder.mkdir(parents=True, exist_ok=True)
    for stay, name in enumerate(timeline.stay_ids):
        table = write_table([*VARIABLES, LABEL], values[timeline.slice(stay)])
        (folder / f"{name}.psv").write_bytes(table)
    return stays, labels


def rogue(image, contract, behaviour="honest", **fields):
    """Return the manifest of a model in tests/vendors."""
    script = "hourly.py" if contract == "hourly" else "files.py"
    command = ["python3", script, behaviour, *(["json"] if contract == "batch" else [])]
    manifest = {"name": behaviour, "version": "1", "image": image, "contract": contract}
    return manifest | {"command": command, "variables": ["HR", "Age", "ICULOS"]} | fields


def write_manifest(folder, manifest):
    path = folder / f"{manifest['name']}.yaml"
    path.write_text(yaml.safe_dump(manifest))
    return path


def pdf_pages(pdf):
    reader = PdfReader(io.BytesIO(pdf) if isinstance(pdf, bytes) else pdf)
    return [" ".join(page.extract_text().split()) for page in reader.pages]
