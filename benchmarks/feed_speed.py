"""What the `hourly` feed costs wardproof, with all 40 variables going to a real container."""

import json
import math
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
    """Time the feed, beside `json.dumps` on the same values."""
    stays, _ = read_cohort(archives(parser(__doc__).parse_args().data))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        session = Session(folder / "workspace")
        image = ensure_base_image(session.engine)
        command = ("python3", "-c", MODEL)
        manifest = Manifest(name="m", version="1", image=image, contract="hourly", command=command)
        vendor = Vendor(manifest=manifest, image_id=image)
        _ = session.workspace  # It is made on first use, which must not be timed.
        run, cpu = timed(lambda: execute(session, vendor, stays, Checkpoints(folder, folder), None))
    assert not run.record.faults
    columns = [column[:50_000].tolist() for column in stays.values.values()]
    rows = [
        [None if math.isnan(value) else value for value in row]
        for row in zip(*columns, strict=True)
    ]
    _, json_seconds = timed(lambda: json.dumps(rows))
    feed_micros = 1e6 * cpu / stays.timeline.n_rows
    json_micros = 1e6 * json_seconds / len(rows)
    share = feed_micros / json_micros
    measured = f"{feed_micros:.2f} µs per stay-hour, {share:.2f} of json.dumps on the values alone"
    report("hourly feed", measured, "3 µs at most", feed_micros <= 3)


if __name__ == "__main__":
    main()
