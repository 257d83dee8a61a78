"""From the MIMIC-IV demo to labels: against mimic-code in DuckDB, and repeated to 14,000 stays."""

import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import duckdb
from common import WARDPROOF, Cost, cost_of, parser, report

IDS = ("subject_id", "hadm_id", "stay_id", "specimen_id", "micro_specimen_id")
SEPTIC_IN_DEMO = 62


def write_repeated(demo: Path, times: int, folder: Path) -> Path:
    """Write the demo over and over, each time under other ids, unless that is done already."""
    done = folder / "done"
    if done.exists():
        return folder
    for path in [*demo.glob("hosp/*.csv.gz"), *demo.glob("icu/*.csv.gz")]:
        target = folder / path.relative_to(demo)
        target.parent.mkdir(parents=True, exist_ok=True)
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
            db.execute("CREATE TABLE t AS FROM read_csv(?, all_varchar = true)", [str(path)])
            ids = [column for column in db.table("t").columns if column in IDS]
            if not ids:
                shutil.copy(path, target)
                continue
            moved = ", ".join(f"{column}::BIGINT + range * 100000000 AS {column}" for column in ids)
            db.sql(f"SELECT t.* REPLACE ({moved}) FROM t, range({times})").write_csv(str(target))
    done.touch()
    return folder


def our_cost(export: Path, times: int) -> Cost:
    """Return the cost of importing and labelling an export that holds the demo `times` times."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(WARDPROOF_WORKSPACE=f"{scratch}/w", WARDPROOF_KEYS=f"{scratch}/k")
        importing = cost_of(WARDPROOF, "cohort", "import", export, "--name", "c")
        labelling = cost_of(WARDPROOF, "labels", "derive", "--cohort", "c", "--definition", "mimic")
    assert f" {SEPTIC_IN_DEMO * times:,} septic" in labelling.output, labelling.output
    return Cost(
        cpu_seconds=importing.cpu_seconds + labelling.cpu_seconds,
        wall_seconds=importing.wall_seconds + labelling.wall_seconds,
        gigabytes=max(importing.gigabytes, labelling.gigabytes),
        output=labelling.output,
    )


def peer_cost(code: Path, export: Path, times: int) -> Cost:
    """Return the cost of mimic-code's build on the same export."""
    cost = cost_of(sys.executable, Path(__file__).with_name("mimic_code_peer.py"), code, export)
    assert cost.output.endswith(str(SEPTIC_IN_DEMO * times)), cost.output
    return cost


def main() -> None:
    """Time the demo, and then 10 and 100 copies of it."""
    argument_parser = parser(__doc__)
    argument_parser.add_argument(
        "--mimic-code", type=Path, required=True, help="a checkout of mimic-code"
    )
    options = argument_parser.parse_args()
    demo = options.data.with_name("mimic4-demo")

    pairs = [(our_cost(demo, 1), peer_cost(options.mimic_code, demo, 1)) for _ in range(3)]
    ours = statistics.median(cost.wall_seconds for cost, _ in pairs)
    peer = statistics.median(cost.wall_seconds for _, cost in pairs)
    measured = f"{ours:.1f} s against {peer:.1f} s, {ours / peer:.2f}"
    report("140 stays against mimic-code", measured, "0.5", ours <= peer / 2)

    exports = {
        times: write_repeated(demo, times, options.workspace / f"mimic4-times-{times}")
        for times in (10, 100)
    }
    ours = our_cost(exports[10], 10).wall_seconds
    peer = peer_cost(options.mimic_code, exports[10], 10).wall_seconds
    print(f"1,400 stays: {ours:.1f} s against {peer:.1f} s, {ours / peer:.2f}")
    large = our_cost(exports[100], 100)
    ratio = large.wall_seconds / ours
    measured = f"{large.wall_seconds:.0f} s, {ratio:.1f}"
    report("14,000 stays against 1,400", measured, "12", ratio <= 12)
    report("14,000 stays' memory", f"{large.gigabytes:.1f} GB", "4 GB", large.gigabytes < 4)


if __name__ == "__main__":
    main()
