"""What the `hourly` feed costs wardproof, with all 40 variables going to a real container."""

import json
import tempfile
from pathlib import Path

from common import archives, parser, report, timed

from wardproof.catalog.session import Session
from wardproof.cohort.ehr.physionet import read_cohort
from wardproof.pipeline.run import execute
from wardproof.schemas.vendor import Manifest, Vendor
from wardproof.store.checkpoints import Checkpoints
from wardproof.vendor_adapters.sandbox.base_image import ensure_base_image

MODEL = """
import json, random, sys
input(); print('{"type":"ready"}', flush=True)
for line in sys.stdin:
    risk = [random.random() for _ in json.loads(line)["stays"]]
    print(json.dumps({"risk": risk, "alert": [x > 0.9 for x in risk]}), flush=True)
"""


def main() -> None:
    stays, _ = read_cohort(archives(parser(__doc__).parse_args().data))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        session = Session(folder / "workspace")
        image, command = ensure_base_image(session.engine), ("python3", "-c", MODEL)
        manifest = Manifest(name="m", version="1", image=image, contract="hourly", command=command)
        vendor, _ = Vendor(manifest=manifest, image_id=image), session.workspace
        run, cpu = timed(lambda: execute(session, vendor, stays, Checkpoints(folder, folder), None))
    assert not run.record.faults
    rows = [
        [None if x != x else x for x in row]
        for row in zip(*(x[:50_000].tolist() for x in stays.values.values()), strict=True)
    ]
    _, plain = timed(lambda: json.dumps(rows))
    each, peer = 1e6 * cpu / stays.timeline.n_rows, 1e6 * plain / len(rows)
    measured = f"{each:.2f} µs per stay-hour, {each / peer:.2f} of json.dumps on the values alone"
    report("hourly feed", measured, "3 µs at most", each <= 3)


if __name__ == "__main__":
    main()
