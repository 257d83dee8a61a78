"""`score-nodules` against the LUNA16 challenge's program, each with 1,000 resamples."""

import argparse
import gzip
import json
import os
import sys
import tempfile
from pathlib import Path

from common import WARDPROOF, cost_of, report


def main() -> None:
    """Compare the two programs' times, and check that their counts agree."""
    data = Path(os.environ.get("WARDPROOF_TEST_DATA", "../shared/data")) / "luna16"
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument(
        "program", type=Path, help="takes ANNOTATIONS EXCLUDED SCANS MARKS FOLDER"
    )
    program = argument_parser.parse_args().program
    nodules, excluded, scans = (
        data / f"{name}.csv" for name in ("annotations", "annotations_excluded", "seriesuids")
    )
    with tempfile.TemporaryDirectory() as scratch:
        marks = Path(scratch) / "marks.csv"
        marks.write_bytes(gzip.decompress((data / "submission_deeplung_dpn26.csv.gz").read_bytes()))
        theirs = cost_of(sys.executable, program, nodules, excluded, scans, marks, scratch)
        printed = (Path(scratch) / "CADAnalysis.txt").read_text()
        options = ["--rule", "luna16", "--scans", scans, "--excluded", excluded, "--json"]
        ours = cost_of(WARDPROOF, "score-nodules", nodules, marks, *options)
    speedup = theirs.cpu_seconds / ours.cpu_seconds
    metrics = json.loads(ours.output)
    measured = (
        f"{ours.cpu_seconds:.2f} CPU s against {theirs.cpu_seconds:.1f}, {speedup:.0f} times faster"
    )
    report("score-nodules", measured, "25 times", speedup >= 25)
    counts = ("true_positives", "false_positives", "false_negatives")
    same = all(
        f"{name.replace('_', ' ').capitalize()}: {metrics[name]}\n" in printed for name in counts
    )
    report("its counts", "the same" if same else "others", "the program's", same)


if __name__ == "__main__":
    main()
