"""From import to PDF on ten times the real cohort, against the real cohort itself.

Each copy has new ids, and ages that differ by a hundredth. The vendor is the hardest kind for
memory: it takes all 40 variables, and nearly all its risks differ.
"""

import io
import json
import os
import tarfile
import tempfile
from pathlib import Path

from common import WARDPROOF, Cost, archives, cost_of, parser, report

from wardproof.schemas.ehr.variables import VARIABLES
from wardproof.vendor_adapters.sandbox.base_image import BASE_IMAGE, ensure_base_image
from wardproof.vendor_adapters.sandbox.engine import connect

_AGE = VARIABLES.index("Age")
_MODEL = """
import json, random, sys
for message in map(json.loads, sys.stdin):
    if message["type"] == "start":
        print('{"type": "ready"}', flush=True)
    else:
        risks = [((x[0] or 80) + random.uniform(0, 20)) / 400 for x in message["values"]]
        print(json.dumps({"risk": risks}), flush=True)
"""
VENDOR = {"name": "pulse", "version": "1", "image": BASE_IMAGE, "contract": "hourly"}
VENDOR |= {"command": ["python3", "-c", _MODEL], "threshold": 0.3}


def write_copies(source: Path, target: Path, copies: int) -> None:
    with tarfile.open(source) as given, tarfile.open(target, "w") as made:
        for member in given:
            if file := given.extractfile(member):
                data = file.read()
                first = data.splitlines()[1].split(b"|")
                age, after = first[_AGE], b"|".join(first[_AGE + 1 : _AGE + 4])
                for copy in range(copies):
                    older = b"%.2f" % (float(age) + copy / 100)
                    own = data.replace(b"|%s|%s|" % (age, after), b"|%s|%s|" % (older, after))
                    entry = tarfile.TarInfo(f"{Path(member.name).stem}-{copy}.psv")
                    entry.size = len(own)
                    made.addfile(entry, io.BytesIO(own))


def costs(data: Path, folder: Path, copies: int, vendor: str) -> list[Cost]:
    folder.mkdir()
    sources = [folder / f"{site}.tar" for site in "AB"]
    for source, target in zip(archives(data), sources, strict=True):
        write_copies(source, target, copies)
    os.environ |= {"WARDPROOF_WORKSPACE": f"{folder}/ws", "WARDPROOF_KEYS": f"{folder}/keys"}
    validate = ("validate", "--cohort", "all", "--vendor", vendor, "--out", folder / "out")
    steps = ("cohort", "import", *sources, "--name", "all"), validate
    found = [cost_of(WARDPROOF, *step) for step in steps]
    for step, x in zip(("import", "validate"), found, strict=True):
        used = f"{x.wall_seconds:.0f} s, {x.cpu_seconds:.0f} CPU s, {x.gigabytes:.2f} GB"
        print(f"{40_336 * copies:,} stays, {step}: {used}", flush=True)
    return found


def main() -> None:
    asked = parser(__doc__)
    asked.add_argument("--vendor", help="a bundled model or a manifest, in place of this script's")
    options = asked.parse_args()
    ensure_base_image(connect())
    with tempfile.TemporaryDirectory() as name:
        (own := Path(name, "vendor.yaml")).write_text(json.dumps(VENDOR))
        vendor = options.vendor or str(own)
        one, ten = (costs(options.data, Path(name, str(n)), n, vendor) for n in (1, 10))
    growth = sum(x.wall_seconds for x in ten) / sum(x.wall_seconds for x in one)
    peak = max(x.gigabytes for x in ten)
    report("ten times the stays", f"{growth:.1f} times the time", "12 at most", growth <= 12)
    report("its memory", f"{peak:.2f} GB", "under 6 GB", peak < 6)


if __name__ == "__main__":
    main()
