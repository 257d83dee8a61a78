"""`score` against the official scorer, and its intervals against a scikit-learn loop."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import WARDPROOF, cost_of, parser, report, timed, unpack
from sklearn.metrics import average_precision_score, roc_auc_score

from wardproof.cohort.ehr.physionet import read_labels
from wardproof.files.sources import read_files
from wardproof.files.tables.psv import read_tables
from wardproof.metrics.bootstrap import patient_counts, resample
from wardproof.schemas.ehr.stays import Predictions
from wardproof.schemas.ehr.variables import ALERT, RISK
from wardproof.tasks.risk.metrics.headline import SepsisStatistic
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.schemas.plan import RiskPlan

RESAMPLES = 1000


def against_the_scorer(scorer: Path, labels: Path, predictions: Path) -> None:
    theirs = cost_of(sys.executable, scorer, labels, predictions)
    ours = cost_of(WARDPROOF, "score", labels, predictions, "--json")
    share = ours.cpu_seconds / theirs.cpu_seconds
    measured = f"{ours.cpu_seconds:.1f} CPU s against {theirs.cpu_seconds:.1f}, {share:.2f}"
    report("score with intervals", measured, "a third at most", share <= 1 / 3)
    report("score's memory", f"{ours.gigabytes:.2f} GB", "under 1 GB", ours.gigabytes < 1)
    same = cost_of(WARDPROOF, "score", labels, predictions, "--official").output == theirs.output
    report("score --official", "same text" if same else "other text", "the scorer's text", same)


def against_a_loop(labels: Path, predictions: Path, looped: int) -> None:
    """Ours are all the figures; the loop's are AUROC and AUPRC alone."""
    timeline, label_set = read_labels(labels)
    columns = read_tables(read_files(predictions, ".psv"), [RISK, ALERT]).columns
    answers = Predictions(columns[RISK], columns[ALERT] == 1)
    truth, ids = ReferenceStandard(timeline, label_set, RiskPlan()), timeline.patient_ids
    draws, ours = timed(
        lambda: resample({0: SepsisStatistic.of(truth, answers)}, ids, resamples=RESAMPLES, seed=0)[
            0
        ]
    )
    counts = np.hstack(list(patient_counts(ids, resamples=looped, seed=0))).astype(int)

    def loop() -> list[list[float]]:
        drawn = (timeline.rows(np.repeat(np.arange(len(ids)), times)) for times in counts.T)
        areas = (roc_auc_score, average_precision_score)
        return [[area(truth.positive[x], answers.risk[x]) for area in areas] for x in drawn]

    areas, theirs = timed(loop)
    own = np.column_stack([draws[f"hourly.{x}"].resampled[:looped] for x in ("auroc", "auprc")])
    np.testing.assert_allclose(own, areas, rtol=0, atol=1e-12)
    theirs *= RESAMPLES / looped
    measured = f"{ours:.2f} CPU s against {theirs:.0f} (from {looped}), {theirs / ours:.0f} times"
    report("intervals", measured, "300 times faster", theirs / ours >= 300)


def main() -> None:
    asked = parser(__doc__)
    asked.add_argument("scorer", type=Path, help="a copy of evaluate_sepsis_score.py")
    asked.add_argument("--looped", type=int, default=20, help="resamples that the loop runs")
    options = asked.parse_args()
    driver = Path(__file__).parent.parent / "wardproof/reference/weibull/driver.py"
    with tempfile.TemporaryDirectory() as folder:
        labels, predictions = unpack(options.data, Path(folder, "labels")), Path(folder, "risks")
        predictions.mkdir()
        cost_of(sys.executable, driver, labels, predictions)
        against_the_scorer(options.scorer, labels, predictions)
        against_a_loop(labels, predictions, options.looped)


if __name__ == "__main__":
    main()
