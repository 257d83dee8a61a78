"""Check the folder that a report is to be written to, and make room in it.

`--out` may replace only an earlier signed report that nobody changed, once a copy is kept.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from wardproof.catalog.output_files import check_output_path, check_writable
from wardproof.catalog.session import Session
from wardproof.files.atomic import AtomicFile, sweep
from wardproof.reports import signing
from wardproof.reports.signing import MANIFEST, SIGNATURE
from wardproof.schemas.errors import InputError
from wardproof.schemas.evidence import Evidence

METRICS = "metrics.json"
PDF = "report.pdf"
WORKBOOK = "tables.xlsx"
RESULTS = "results"
COMPARISON = "comparison.json"
COMPARISON_PDF = "comparison.pdf"
_REPLACED = "replaced"  # the workspace's folder of reports that were replaced


def check_for_report(session: Session, out: Path, vendors: Iterable[str] = ()) -> None:
    """Refuse a folder in which a report on these vendors would replace a file of the user's."""
    results = (f"{RESULTS}/{name}.{ending}" for name in vendors for ending in ("json", "xml"))
    _check_folder(session, out, [METRICS, PDF, WORKBOOK, *results])
    check_output_path(session, out / RESULTS)


def check_for_copy(session: Session, out: Path) -> None:
    """Refuse a folder for a shared copy, unless it is empty or holds only an earlier copy.

    The folder will leave the hospital, so nothing else may be in it.
    """
    earlier = signing.read_unchecked_manifest(out)
    earlier_files = {MANIFEST, SIGNATURE, *earlier.files} if earlier and earlier.copy_of else set()
    if _within_a_report(out) or _holds_other_than(out, earlier_files):
        raise InputError(
            f"{out} must be a new or empty folder, or hold an earlier copy and nothing else, "
            "outside any report. Name another --out."
        )
    _check_folder(session, out, [METRICS, PDF, WORKBOOK])


def check_for_comparison(session: Session, out: Path) -> None:
    """Refuse a folder for a comparison, unless it is empty or holds an earlier comparison.

    A comparison never replaces a report, nor spoils a signed folder.
    """
    earlier = signing.read_unchecked_manifest(out)
    has_files = out.is_dir() and any(out.glob("[!.]*"))
    is_comparison = earlier and earlier.compared
    if (has_files and not is_comparison) or _within_a_report(out):
        raise InputError(
            f"{out} must be a new or empty folder, or an earlier comparison's, outside any report. "
            "Name another --out."
        )
    _check_folder(session, out, [COMPARISON, COMPARISON_PDF])


def make_room(session: Session, out: Path, names: Iterable[str]) -> None:
    """Move any earlier report into the workspace, so that these files can be written."""
    for folder in (out, out / RESULTS):
        sweep(folder)
    earlier, files = _earlier_report(out, names)
    if not earlier:
        return
    manifest_hash = hashlib.sha256((out / MANIFEST).read_bytes()).hexdigest()
    day = re.sub(r"[^\d-]", "", earlier.issued[:10])
    archive = session.workspace.folder(_REPLACED, f"{day}-{manifest_hash[:12]}")
    for name in files:
        (archive / name).parent.mkdir(parents=True, exist_ok=True)
        with (out / name).open("rb") as file, AtomicFile(archive / name) as draft:
            shutil.copyfileobj(file, draft)
            draft.keep()
    session.workspace.audit.append("report.keep", manifest=manifest_hash, name=archive.name)
    for name in files:
        (out / name).unlink()
    session.progress.say(f"The earlier report in {out} is replaced. It is kept in {archive}")


def read_verified(folder: Path, signer: str | None = None) -> tuple[bytes, Evidence]:
    """Return a report's `metrics.json` and what was signed, if the folder verifies."""
    verification = signing.verify(folder, signer)
    if verification.problems or not verification.evidence:
        raise InputError(
            f"{folder} does not verify: {verification.problems[0]} Repeat `wardproof validate` to "
            "write the report again."
        )
    return (folder / METRICS).read_bytes(), verification.evidence


def _holds_other_than(folder: Path, names: set[str]) -> bool:
    return folder.is_dir() and any(path.name not in names for path in folder.iterdir())


def _check_folder(session: Session, out: Path, names: Iterable[str]) -> None:
    """Refuse a folder in which files of these names could not be written."""
    check_output_path(session, out)
    if os.path.lexists(out) and not out.is_dir():
        raise InputError(f"{out} cannot be written: it is not a folder. Name another --out.")
    check_writable(out)
    _earlier_report(out, names)


def _earlier_report(out: Path, names: Iterable[str]) -> tuple[Evidence | None, list[str]]:
    """Return what an earlier report signed, and its files in the order in which to remove them.

    Refuse the folder if one was changed, or if anything else has one of the `names`. A writer that
    was killed leaves a manifest with no signature, and that manifest says which files are its own.
    """
    present = signing.files_in(out)
    earlier = signing.read_unchecked_manifest(out)
    earlier_files = []
    if earlier:
        earlier_files = [name for name in (SIGNATURE, *earlier.files, MANIFEST) if name in present]
        if SIGNATURE in earlier_files and not signing.read_signed_manifest(out):
            raise _refusal(out, f"{MANIFEST} or {SIGNATURE}", "was changed after it was signed")
        for name in earlier.files:
            if name in present and signing.sha256_of(present[name]) != earlier.files[name]:
                raise _refusal(out, name, "was changed after it was signed")
    for name in (*names, MANIFEST, SIGNATURE):
        if name not in earlier_files and os.path.lexists(out / name):
            raise _refusal(out, name, "is no part of a signed report")
        folder = Path(name).parent.as_posix()
        if folder in present:  # A file or a link lies where a folder is needed.
            raise _refusal(out, folder, "is no part of a signed report")
    return earlier, earlier_files


def _refusal(out: Path, name: str, fault: str) -> InputError:
    return InputError(
        f"In {out}, {name} {fault}, so nothing there is replaced. Name another --out, or move "
        "that away."
    )


def _within_a_report(out: Path) -> bool:
    return any((folder / SIGNATURE).exists() for folder in out.resolve().parents)
