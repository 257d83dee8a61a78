"""Import and receive cohorts of chest CT."""

import hashlib
import io
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cryptography.fernet import Fernet

from wardproof.catalog import cohorts
from wardproof.catalog.session import Session
from wardproof.catalog.study_selections import StudySample, load_drawn
from wardproof.cohort.codes import SYNTHETIC
from wardproof.cohort.ct.files import contents
from wardproof.cohort.ct.lungs import SMALL_LITRES
from wardproof.cohort.ct.reading import Image, read_image
from wardproof.cohort.ct.reasons import Reason
from wardproof.cohort.ct.selection import Case, Wanted, select
from wardproof.cohort.ct.spool import Spool
from wardproof.files.atomic import discard
from wardproof.schemas.base import digest
from wardproof.schemas.ct.selection import Selection
from wardproof.schemas.ct.series import PIXELS_CHECKED, SHORT_MM, Acquisition
from wardproof.schemas.errors import InputError, SetupError
from wardproof.store.files import Columns, write_whole
from wardproof.store.import_transaction import ImportTransaction, begin_import
from wardproof.store.workspace import Record

_SAY_EVERY = 2000


class _Stored(NamedTuple):
    """A series whose pixels are in the workspace, under the hash `pixels`."""

    acquisition: Acquisition
    pixels: str
    slices: list[str]


def import_scans(
    session: Session,
    sources: Sequence[Path],
    name: str,
    site: str | None,
    *,
    selection: str | None = None,
) -> Record:
    """A series that cannot be used is excluded with its reason, and the others go on."""
    cohorts.check_name(name, "cohort")
    cohorts.refuse_incomplete(*sources)
    if name in _waiting(session):
        raise InputError(f"Received images wait under the name {name}. Choose another --name.")
    drawn = None if selection is None else load_drawn(session, selection)
    session.links.prepare()
    skipped, workspace = Counter[str](), session.workspace
    scratch = workspace.folder("spools")
    with (
        workspace.owner(
            "spools", lambda x: shutil.rmtree(scratch / x, ignore_errors=True)
        ) as owner,
        begin_import(workspace, session.links) as files,
    ):
        spool = Spool(workspace.folder("spools", owner), Fernet.generate_key(), Path.write_bytes)
        for n, data in enumerate(
            (x for source in sources for x in contents(source, session.progress.say)), 1
        ):
            if isinstance(image := read_image(data), Image):
                spool.add(image)
            else:
                skipped[image.value] += 1
            if n % _SAY_EVERY == 0:
                session.progress.say(f"Read {n:,} files")
        return _store(session, files, name, site, spool, skipped, drawn)


@contextmanager
def receiving(
    session: Session, name: str, address: tuple[str, int], title: str, senders: Sequence[str]
) -> Iterator[int]:
    """Listen, and yield the port. What arrives waits, de-identified, for `finish_receiving`."""
    try:
        from wardproof.cohort.ct import receiver
    except ModuleNotFoundError:
        raise SetupError("Receiving needs pynetdicom. Install wardproof[imaging].") from None

    def heard(caller: receiver.Sender, accepted: bool) -> None:
        action = "cohort.receive" if accepted else "cohort.refuse"
        session.workspace.audit.append(action, name=name, sender="@".join(caller))
        session.progress.say(f"{'Receiving from' if accepted else 'Refused'} {'@'.join(caller)}")

    named = [receiver.sender_of(x) for x in senders]
    with _incoming(session, name) as (_, spool):
        if session.workspace.find("cohort", name=name):
            raise cohorts.name_taken(name)
        with receiver.listening(address, title, named, spool.add, heard) as port:
            yield port
        session.progress.say(f"Images waiting: {len(spool):,}")


def finish_receiving(
    session: Session, name: str, site: str | None, *, selection: str | None = None
) -> Record:
    if name not in (waiting := _waiting(session)):
        raise InputError(
            f"Nothing has been received as {name}. Images wait as: {', '.join(waiting) or 'none'}."
        )
    drawn = None if selection is None else load_drawn(session, selection)
    with (
        _incoming(session, name) as (folder, spool),
        begin_import(session.workspace, session.links) as files,
    ):
        record = _store(session, files, name, site, spool, Counter(), drawn)
        discard(folder)
    return record


def _waiting(session: Session) -> list[str]:
    return sorted(x.name for x in session.root.glob("incoming/[!.]*") if any(x.glob("*/*.image")))


@contextmanager
def _incoming(session: Session, name: str) -> Iterator[tuple[Path, Spool]]:
    def busy() -> None:
        raise InputError(f"Another command is receiving cohort {name}. Stop it first.")

    cohorts.check_name(name, "cohort")
    key = session.links.prepare()
    with session.workspace.exclusive(f"incoming-{name}", busy):
        folder = session.workspace.folder("incoming", name)
        yield folder, Spool(folder, key, write_whole)


def _store(
    session: Session,
    files: ImportTransaction,
    name: str,
    site: str | None,
    spool: Spool,
    skipped: Counter[str],
    drawn: StudySample | None,
) -> Record:
    cases = select(
        spool.candidates(), Wanted(drawn.studies) if drawn else None, session.progress.say
    )
    counts = _counts(cases, skipped)
    kept, site = [x for x in cases if not x.reason], site or cohorts.DEFAULT_SITE
    taken = bool(session.workspace.find("cohort", name=name))  # if so, it is only compared
    series = [_store_pixels(files, x, only_hash=taken) for x in kept]
    table, planes = _tables(kept, series)
    selection = _with_images(drawn, cases) if drawn else None
    bound = [digest(drawn.hash, selection)] if drawn and selection else []
    details = {
        "task": "nodules",
        "sites": [site],
        "synthetic": kept[0].case_id.startswith(SYNTHETIC),
        "export_hash": digest(
            site, *sorted(digest(x.acquisition, x.pixels, *x.slices) for x in series)
        ),
        "scanners": dict(Counter(x.acquisition.scanner for x in series).most_common()),
        PIXELS_CHECKED: True,
        **counts,
        **({"selection": selection.model_dump(mode="json")} if selection else {}),
    }
    record = Record(
        kind="cohort",
        name=name,
        hash=digest(site, *table.values(), *planes.values(), *bound),
        details=details,
        artefacts={"cases": files.put(table), "slices": files.put(planes)},
    )
    held = cohorts.store_linked(files, record, [x.link for x in cases])
    if held.details.get("selection") != details.get("selection"):
        raise cohorts.name_taken(name)
    return held


def _counts(cases: Sequence[Case], skipped: Counter[str]) -> dict[str, Any]:
    """Count what is kept and what is not. If nothing is kept, say why."""
    reasons = Counter(x.reason for x in cases)
    excluded = {reason.value: reasons[reason] for reason in Reason if reasons[reason]}
    if not (kept := [x for x in cases if not x.reason]):
        faults = [f"Series excluded, {x}: {n:,}" for x, n in excluded.items()]
        faults += [f"Files passed over, {x}: {n:,}" for x, n in skipped.items()]
        if reasons[Reason.NOT_DRAWN]:
            faults.append("Check that reports and images spell accession numbers alike, zeros too.")
        raise InputError("\n".join(["There is no axial CT series to make a cohort of.", *faults]))
    return {
        "cases": len(kept),
        "patients": len({x.patient_id for x in kept}),
        "studies_seen": len({(x.patient_id, x.candidate.identity.study_uid) for x in cases}),
        "patients_seen": len({x.patient_id for x in cases}),
        "short": sum(x.candidate.length < SHORT_MM for x in kept),
        "without_lungs": sum(x.candidate.lung_litres < SMALL_LITRES for x in kept),
        "excluded": excluded,
        "skipped": dict(skipped),
    }


def _store_pixels(files: ImportTransaction, case: Case, *, only_hash: bool) -> _Stored:
    series = case.candidate.load()
    np.save(volume := io.BytesIO(), series.pixels, allow_pickle=False)
    data = volume.getbuffer()
    pixels = hashlib.sha256(data).hexdigest() if only_hash else files.put_file(data, ".npy")
    return _Stored(series.acquisition, pixels, [x.model_dump_json() for x in series.slices])


def _tables(kept: Sequence[Case], series: Sequence[_Stored]) -> tuple[Columns, Columns]:
    """Return one with a row for each case, and one with a row for each slice."""
    table = {
        "case_id": np.array([x.case_id for x in kept]),
        "patient_id": np.array([x.patient_id for x in kept]),
        "acquisition": np.array([x.acquisition.model_dump_json() for x in series]),
        "pixels": np.array([x.pixels for x in series]),
    }
    return table, {
        "case": np.repeat(np.arange(len(kept)), [len(x.slices) for x in series]),
        "slice": np.concatenate([x.slices for x in series]),
    }


def _with_images(drawn: StudySample, cases: Sequence[Case]) -> Selection:
    """A study whose series are all excluded did have images."""
    wanted = Wanted(drawn.studies)
    came = {wanted.accession(x.candidate.identity) for x in cases} - {None}
    return drawn.selection.model_copy(update={"without_images": len(drawn.studies) - len(came)})
