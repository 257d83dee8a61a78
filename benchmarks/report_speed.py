"""From stored runs to a signed report, against seismometer's loading and drawing of one run.

Ours is the whole `validate` command, which also writes the row-level XML and JSON.
"""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import WARDPROOF, cost_of, parser, reference_runs, report

from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Predictions, Stays

REPEATS = 2


def write_for_the_peer(
    stays: Stays, labels: Labels, predictions: Predictions, folder: Path
) -> None:
    """Write the scores and the sepsis events as the Parquet files that seismometer loads.

    An event 3.5 hours after onset, with a window of 10, marks the hours that we label 1.
    """
    timeline = stays.timeline
    start = pd.Timestamp("2000-01-01")
    stay = timeline.stay_of_row
    scores = {"Id": stay, "Time": start + pd.to_timedelta(timeline.hours, "h")}
    scores |= {"Score": predictions.risk, "Site": stays.attributes["site"][stay]}
    pd.DataFrame(scores).to_parquet(folder / "scores.parquet")
    times = start + pd.to_timedelta(labels.onset_hours[labels.septic] + 3.5, "h")
    events = {"Id": np.flatnonzero(labels.septic), "Type": "Sepsis", "EventTime": times, "Value": 1}
    pd.DataFrame(events).to_parquet(folder / "events.parquet")


def main() -> None:
    """Time the peer, a report on one run and a report on three, and keep the best of each."""
    argument_parser = parser(__doc__)
    argument_parser.add_argument(
        "peer", type=Path, help="the python of a venv with seismometer 0.5.0"
    )
    argument_parser.add_argument(
        "--vendor", default="reference-weibull", help="the one run to compare on"
    )
    options = argument_parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        stays, labels, predictions = reference_runs(options.data, options.workspace)
        write_for_the_peer(stays, labels, predictions[options.vendor], folder)
        # A workspace keeps to one signer, so the new keys need a copy of it.
        workspace = shutil.copytree(options.workspace, folder / "workspace")
        os.environ |= {"WARDPROOF_WORKSPACE": str(workspace), "WARDPROOF_KEYS": f"{name}/keys"}
        validate = (WARDPROOF, "validate", "--cohort", "both", "--out", folder / "out")
        all_vendors = [word for vendor in predictions for word in ("--vendor", vendor)]
        commands = (
            (options.peer, Path(__file__).with_name("seismometer_peer.py").absolute(), folder),
            (*validate, "--vendor", options.vendor),
            (*validate, *all_vendors),
        )
        rounds = [[cost_of(*command) for command in commands] for _ in range(REPEATS)]
    theirs, one, three = (
        min(costs, key=lambda cost: cost.cpu_seconds) for costs in zip(*rounds, strict=True)
    )
    share = one.cpu_seconds / theirs.cpu_seconds
    growth = three.cpu_seconds / one.cpu_seconds
    measured = f"{one.cpu_seconds:.1f} CPU s against {theirs.cpu_seconds:.1f}, {share:.2f}"
    report("one run to a report", measured, "1 at most", share <= 1)
    report("its memory", f"{one.gigabytes:.2f} GB", "under 1.5 GB", one.gigabytes < 1.5)
    measured = f"{growth:.2f} times one, in {three.gigabytes:.2f} GB"
    report("three runs", measured, "3 times at most", growth <= 3)


if __name__ == "__main__":
    main()
