"""Write tests/store/formats/N.tar.xz: a small synthetic workspace of the current format.

Run it once for each new format, and keep the earlier files. It uses whichever wardproof Python
finds, so with an earlier commit on PYTHONPATH it writes that commit's format.
"""

import getpass
import lzma
import os
import socket
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

from wardproof.catalog.ehr_cohorts import store_cohort
from wardproof.catalog.session import Session
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.pipeline.validate import validate
from wardproof.store.database import FORMAT

SAMPLES = Path(__file__).resolve().parent.parent / "tests/store/formats"
MODELS = ["reference-sirs", "reference-vitals"]


def fill(folder: Path) -> None:
    """Make a workspace in the folder, with a validation and whatever else its format can store."""
    session = Session(folder / "workspace")
    stays, labels = synthetic_cohort(40, seed=3)
    store_cohort(session, ["ward"], stays, labels)
    (folder / "plan.yaml").write_text("resamples: 100\n")
    validate(session, "ward", MODELS, folder / "out", plan_path=folder / "plan.yaml")
    (folder / "out/metrics.json").rename(folder / "metrics.json")
    if FORMAT >= 2:
        add_reads(session, stays.timeline.stay_ids[:2].tolist())
    if FORMAT >= 3:
        add_reports(session)


def add_reads(session: Session, stays: list[str]) -> None:
    """Add three readers and a round, with one read, one draft and one tag."""
    from wardproof.pipeline import rounds
    from wardproof.schemas.accounts import Account
    from wardproof.schemas.reads import Read, RoundRequest, StayAnnotation
    from wardproof.store.accounts import Accounts, Credentials
    from wardproof.store.tags import Tags

    readers = ["ann", "ben", "cy"]
    for name in readers:
        account = Account(name=name, display_name=name, roles=("reader",))
        Accounts(session.workspace.audit).put("account.add", Credentials(account))
    request = RoundRequest(
        cohort="ward", name="one", readers=readers, stays={stay: stay for stay in stays}
    )
    reads = rounds.open_round(session, rounds.propose(session, request)).reads
    answer = StayAnnotation(call="septic", onset_hour=3)
    reads.add([Read(case_id=stays[0], reader="ann", answer=answer, note="Invented note")])
    reads.keep_draft("ben", stays[0], {"note": "Invented draft"})
    Tags(session.workspace.audit, "stays", "run").add(stays[0], "artefact")


def add_reports(session: Session) -> None:
    """Add a set of one radiology report, with a phrase tied to a label."""
    from wardproof.schemas.ct.selection import RadiologyReport
    from wardproof.store.report_sets import add_report_set

    reports = [RadiologyReport("A1", "An invented nodule.", "P1", ("1.2.3",))]
    stored = add_report_set(session.workspace, session.keys, "chest", reports, synthetic=True)
    stored.tie("nodule", "nodule", tied=True)


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Clear a member's owner and time, or leave it out if it is the signing key.

    The keys that are kept open invented text only.
    """
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return None if Path(member.name).stem == "signing" else member


def main() -> None:
    """Write the sample, unless it exists or would reveal where it was made."""
    path = SAMPLES / f"{FORMAT}.tar.xz"
    if path.exists():
        sys.exit(f"{path} exists, and a format's sample never changes.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environment = {
            "WARDPROOF_KEYS": f"{name}/keys",
            "DOCKER_HOST": f"unix://{name}/absent.sock",
        }
        invented_user = mock.patch("wardproof.store.audit._user", return_value="uid 1000 (analyst)")
        with mock.patch.dict(os.environ, environment), invented_user:
            fill(folder)
        with tarfile.open(folder / "sample.tar", "w") as tar:
            for part in ("workspace", "keys", "plan.yaml", "metrics.json"):
                tar.add(folder / part, part, filter=anonymous)
        data = (folder / "sample.tar").read_bytes()
    local = [name, f"{Path.home()}/", sys.prefix, str(Path.cwd()), f"({getpass.getuser()})"]
    host = socket.gethostname()
    if len(host) > 3:  # a shorter name would turn up by chance
        local.append(host)
    for text in local:
        if text.encode() in data:
            sys.exit(f"The sample would hold {text}, which belongs to this machine.")
    SAMPLES.mkdir(exist_ok=True)
    path.write_bytes(lzma.compress(data))
    print(f"{path}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
