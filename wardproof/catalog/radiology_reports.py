"""Import sets of radiology reports, open them, and delete them."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wardproof.annotation.radiology_reports.phrases import Phrase
from wardproof.annotation.radiology_reports.soft_labels import Corpus
from wardproof.annotation.radiology_reports.synthetic import synthetic_reports
from wardproof.annotation.radiology_reports.table import read_reports
from wardproof.catalog.cohorts import check_name
from wardproof.catalog.session import Session
from wardproof.schemas.ct.selection import LabelStatus
from wardproof.schemas.errors import InputError, SetupError
from wardproof.store.report_sets import ReportSet, add_report_set, all_report_sets
from wardproof.store.workspace import NameTaken

DEMO = "synthetic-reports"
_DEMO_REPORTS = 300
_DEMO_SEED = 2016
_CACHED_CORPORA = 2
# The decrypted sets of reports, by the path of their key. The one used most recently is last.
_corpora: dict[Path, Corpus] = {}
_CORPORA_LOCK = threading.Lock()


@dataclass(frozen=True)
class LabelledReports:
    """A set of reports with its labels, as they are at one moment."""

    stored: ReportSet

    @cached_property
    def corpus(self) -> Corpus:
        """The decrypted reports, which are kept in memory for the sets that were used last."""
        with _CORPORA_LOCK:
            key = self.stored.key
            corpus = _corpora.pop(key, None) or Corpus(self.stored.reports())
            _corpora[key] = corpus
            for old_key in list(_corpora)[:-_CACHED_CORPORA]:
                del _corpora[old_key]
        return corpus

    @cached_property
    def phrases(self) -> dict[str, list[Phrase]]:
        """The phrases of each label."""
        return {
            label: list(map(Phrase.of, texts)) for label, texts in self.stored.phrases().items()
        }

    @cached_property
    def labels(self) -> dict[str, dict[int, LabelStatus]]:
        """The reports' statuses under each label, which exists while it has a phrase or verdict."""
        verdicts = self.stored.verdicts()
        return {
            label: self.corpus.statuses(self.phrases.get(label, ()), verdicts.get(label, {}))
            for label in sorted({*self.phrases, *verdicts})
        }


def report_sets(session: Session) -> list[ReportSet]:
    """Return every set of reports, and drop from memory any that another command has deleted."""
    with _CORPORA_LOCK:
        for key in list(_corpora):
            if not key.exists():
                del _corpora[key]
    return all_report_sets(session.workspace, session.keys)


def find_report_set(session: Session, name: str) -> ReportSet:
    """Return the set of reports of this name, or raise InputError."""
    sets = {stored.name: stored for stored in report_sets(session)}
    if name not in sets:
        raise InputError(
            f"No set of reports has that name. There are: {', '.join(sets) or 'none'}."
        )
    return sets[name]


def import_reports(session: Session, path: Path, name: str) -> tuple[ReportSet, int, int]:
    """Store a table of reports, encrypted, as a new set.

    Return the set, how many reports have a patient id, and how many studies had no text.
    """
    check_name(name, "set")
    if session.keys.resolve().is_relative_to(session.root.resolve()):
        raise SetupError(
            "The key to reports must lie outside the workspace. Set WARDPROOF_KEYS to another "
            "folder."
        )
    reports, without_text = read_reports(path)
    try:
        stored = add_report_set(session.workspace, session.keys, name, reports, synthetic=False)
    except NameTaken:
        raise InputError(
            f"A set of reports named {name} exists. Choose another --name, or delete that set."
        ) from None
    return stored, sum(bool(report.patient) for report in reports), without_text


def delete_reports(session: Session, name: str) -> bool:
    """Delete a set. Return whether its key was in the keys' folder, and so is destroyed."""
    stored = find_report_set(session, name)
    had_key = stored.key.exists()
    stored.delete()
    return had_key


def store_demo_reports(session: Session) -> None:
    """Store the demo's synthetic reports.

    A set of that name is left as it is, unless it is the demo's and its key is lost.
    """
    for stored in report_sets(session):
        if stored.name == DEMO and stored.synthetic and not stored.key.exists():
            stored.delete()
    with suppress(NameTaken):
        reports = synthetic_reports(_DEMO_REPORTS, seed=_DEMO_SEED)
        add_report_set(session.workspace, session.keys, DEMO, reports, synthetic=True)
