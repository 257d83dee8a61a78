"""The page Studies on 20,000 synthetic reports of about 1,500 characters."""

import os
import tempfile
import textwrap
from functools import partial
from pathlib import Path

from common import report, timed

from wardproof.annotation.radiology_reports.synthetic import synthetic_reports
from wardproof.catalog.radiology_reports import import_reports
from wardproof.catalog.session import Session
from wardproof.files.tables.delimited import csv_bytes
from wardproof.schemas.accounts import Account
from wardproof.schemas.ct.selection import Criteria
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.nodules import studies

FILLER = textwrap.fill("The heart is of normal size. No lymph node is enlarged. " * 22, 78)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["WARDPROOF_KEYS"] = f"{scratch}/keys"
        session, table = Session(Path(scratch, "workspace")), Path(scratch, "reports.csv")
        invented = synthetic_reports(20_000, seed=1)
        rows = ((x.accession, x.patient, f"{x.text}\n{FILLER}") for x in invented)
        table.write_bytes(csv_bytes(["accession", "patient_id", "text"], rows))
        own = UserContext(session, Account(name="a", display_name="a", roles=("analyst",))), "chest"
        criteria = Criteria(include=("nodule",), size=100, seed=1)
        for name, most, work in [
            ("import", 10, partial(import_reports, session, table, "chest")),
            ("first opening", 10, partial(studies.open_report, *own, 1, "", "")),
            ("search", 1, partial(studies.search, *own, "pleural effusion")),
            ("tie", 1, partial(studies.tie, *own, "nodule", "nodule")),
            ("verdict", 0.1, partial(studies.decide, *own, "nodule", 1, "confirmed")),
            ("draw", 1, partial(studies.draw, *own, "first", criteria)),
        ]:
            seconds = timed(work)[1]
            report(name, f"{seconds:.2f} s", f"{most} s at most", seconds <= most)


if __name__ == "__main__":
    main()
