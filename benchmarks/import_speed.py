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


def repeated(demo: Path, times: int, folder: Path) -> Path:
    """Write the demo over and over, each time under other ids, unless that is done already."""
    if not (done := folder / "done").exists():
        for path in [*demo.glob("hosp/*.csv.gz"), *demo.glob("icu/*.csv.gz")]:
            (target := folder / path.relative_to(demo)).parent.mkdir(parents=True, exist_ok=True)
            with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
                db.execute("CREATE TABLE t AS FROM read_csv(?, all_varchar = true)", [str(path)])
                if not (ids := [x for x in db.table("t").columns if x in IDS]):
                    shutil.copy(path, target)
                    continue
                moved = ", ".join(f"{x}::BIGINT + range * 100000000 AS {x}" for x in ids)
                db.sql(f"SELECT t.* REPLACE ({moved}) FROM t, range({times})").write_csv(
                    str(target)
                )
        done.touch()
    return folder


def ours(export: Path, times: int) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(WARDPROOF_WORKSPACE=f"{scratch}/w", WARDPROOF_KEYS=f"{scratch}/k")
        a = cost_of(WARDPROOF, "cohort", "import", export, "--name", "c")
        b = cost_of(WARDPROOF, "labels", "derive", "--cohort", "c", "--definition", "mimic")
    assert f" {SEPTIC_IN_DEMO * times:,} septic" in b.output, b.output
    seconds = (a.cpu_seconds + b.cpu_seconds, a.wall_seconds + b.wall_seconds)
    return Cost(*seconds, max(a.gigabytes, b.gigabytes), b.output)


def theirs(code: Path, export: Path, times: int) -> Cost:
    cost = cost_of(sys.executable, Path(__file__).with_name("mimic_code_peer.py"), code, export)
    assert cost.output.endswith(str(SEPTIC_IN_DEMO * times)), cost.output
    return cost


options = parser(__doc__)
options.add_argument("--mimic-code", type=Path, required=True, help="a checkout of mimic-code")
given = options.parse_args()
demo = given.data.with_name("mimic4-demo")

pairs = [(ours(demo, 1), theirs(given.mimic_code, demo, 1)) for _ in range(3)]
own, peer = (statistics.median(x.wall_seconds for x in side) for side in zip(*pairs, strict=True))
measured = f"{own:.1f} s against {peer:.1f} s, {own / peer:.2f}"
report("140 stays against mimic-code", measured, "0.5", own <= peer / 2)

exports = {n: repeated(demo, n, given.workspace / f"mimic4-times-{n}") for n in (10, 100)}
small, peer = ours(exports[10], 10), theirs(given.mimic_code, exports[10], 10).wall_seconds
print(
    f"1,400 stays: {small.wall_seconds:.1f} s against {peer:.1f} s, {small.wall_seconds / peer:.2f}"
)
large = ours(exports[100], 100)
ratio = large.wall_seconds / small.wall_seconds
report("14,000 stays against 1,400", f"{large.wall_seconds:.0f} s, {ratio:.1f}", "12", ratio <= 12)
report("14,000 stays' memory", f"{large.gigabytes:.1f} GB", "4 GB", large.gigabytes < 4)
