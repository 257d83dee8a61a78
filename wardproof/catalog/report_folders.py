"""What `--out` may replace: an earlier signed report that nobody changed, once a copy is kept."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from wardproof.catalog.output_files import check_place, check_writable
from wardproof.catalog.session import Session
from wardproof.files.atomic import AtomicFile, sweep
from wardproof.reports import signing
from wardproof.reports.signing import MANIFEST, SIGNATURE
from wardproof.schemas.errors import InputError
from wardproof.schemas.evidence import Evidence

METRICS, PDF, WORKBOOK, RESULTS = "metrics.json", "report.pdf", "tables.xlsx", "results"
COMPARISON, COMPARISON_PDF = "comparison.json", "comparison.pdf"
_REPLACED = "replaced"


def check_for_report(session: Session, out: Path, vendors: Iterable[str] = ()) -> None:
    """Refuse a folder in which a report on these vendors would replace a file of the user's."""
    results = (f"{RESULTS}/{name}.{ending}" for name in vendors for ending in ("json", "xml"))
    _check(session, out, [METRICS, PDF, WORKBOOK, *results])
    check_place(session, out / RESULTS)


def check_for_copy(session: Session, out: Path) -> None:
    """A copy's folder leaves the hospital, so it holds nothing else, and replaces only a copy."""
    earlier = signing.listed(out)
    own = {MANIFEST, SIGNATURE, *earlier.files} if earlier and earlier.copy_of else set()
    if _within_a_report(out) or (out.is_dir() and {x.name for x in out.iterdir()} - own):
        raise InputError(
            f"{out} must be a new or empty folder, or hold an earlier copy and nothing else, "
            "outside any report. Name another --out."
        )
    _check(session, out, [METRICS, PDF, WORKBOOK])


def check_for_comparison(session: Session, out: Path) -> None:
    """A comparison replaces an earlier one, but never a report, nor spoils a signed folder."""
    earlier = signing.listed(out)
    taken = out.is_dir() and any(out.glob("[!.]*")) and not (earlier and earlier.compared)
    if taken or _within_a_report(out):
        raise InputError(
            f"{out} must be a new or empty folder, or an earlier comparison's, outside any report. "
            "Name another --out."
        )
    _check(session, out, [COMPARISON, COMPARISON_PDF])


def make_room(session: Session, out: Path, names: Iterable[str]) -> None:
    """Move any earlier report into the workspace, so that these files can be written."""
    for folder in (out, out / RESULTS):
        sweep(folder)
    earlier, files = _replaceable(out, names)
    if not earlier:
        return
    manifest = hashlib.sha256((out / MANIFEST).read_bytes()).hexdigest()
    day = re.sub(r"[^\d-]", "", earlier.issued[:10])
    kept = session.workspace.folder(_REPLACED, f"{day}-{manifest[:12]}")
    for name in files:
        (kept / name).parent.mkdir(parents=True, exist_ok=True)
        with (out / name).open("rb") as file, AtomicFile(kept / name) as draft:
            shutil.copyfileobj(file, draft)
            draft.keep()
    session.workspace.audit.append("report.keep", manifest=manifest, name=kept.name)
    for name in files:
        (out / name).unlink()
    session.progress.say(f"The earlier report in {out} is replaced. It is kept in {kept}")


def _check(session: Session, out: Path, names: Iterable[str]) -> None:
    check_place(session, out)
    if os.path.lexists(out) and not out.is_dir():
        raise InputError(f"{out} cannot be written: it is not a folder. Name another --out.")
    check_writable(out)
    _replaceable(out, names)


def _replaceable(out: Path, names: Iterable[str]) -> tuple[Evidence | None, list[str]]:
    """Return what an earlier report signed, and its files in the order in which to remove them.

    Refuse the folder if one was changed, or if anything else has one of the `names`. A writer that
    was killed leaves a manifest with no signature, and that manifest says which files are its own.
    """
    present = signing.files_in(out)
    earlier, own = signing.listed(out), []
    if earlier:
        own = [x for x in (SIGNATURE, *earlier.files, MANIFEST) if x in present]
        if SIGNATURE in own and not signing.signed(out):
            raise _refusal(out, f"{MANIFEST} or {SIGNATURE}", "was changed after it was signed")
        for name in earlier.files:
            if name in present and signing.sha256_of(present[name]) != earlier.files[name]:
                raise _refusal(out, name, "was changed after it was signed")
    for name in (*names, MANIFEST, SIGNATURE):
        if name not in own and os.path.lexists(out / name):
            raise _refusal(out, name, "is no part of a signed report")
        if (folder := Path(name).parent.as_posix()) in present:  # a file, or a link
            raise _refusal(out, folder, "is no part of a signed report")
    return earlier, own


def _refusal(out: Path, name: str, fault: str) -> InputError:
    return InputError(
        f"In {out}, {name} {fault}, so nothing there is replaced. Name another --out, or move "
        "that away."
    )


def _within_a_report(out: Path) -> bool:
    return any((x / SIGNATURE).exists() for x in out.resolve().parents)


def read_verified(folder: Path, signer: str | None = None) -> tuple[bytes, Evidence]:
    """Return a report's `metrics.json` and what was signed, if the folder verifies."""
    checked = signing.verify(folder, signer)
    if checked.problems or not checked.evidence:
        raise InputError(
            f"{folder} does not verify: {checked.problems[0]} Repeat `wardproof validate` to write "
            "the report again."
        )
    return (folder / METRICS).read_bytes(), checked.evidence
