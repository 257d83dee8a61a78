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
from wardproof.store.report_sets import ReportSet, add_set, all_sets
from wardproof.store.workspace import NameTaken

DEMO, _DEMO_REPORTS, _DEMO_SEED = "synthetic-reports", 300, 2016
_SETS_KEPT = 2
_corpora: dict[Path, Corpus] = {}  # decrypted, by their key, the last used last
_OPENING = threading.Lock()


@dataclass(frozen=True)
class Labelled:
    """A set of reports with its labels, as they are at one moment."""

    stored: ReportSet

    @cached_property
    def corpus(self) -> Corpus:
        with _OPENING:
            key = self.stored.key
            _corpora[key] = found = _corpora.pop(key, None) or Corpus(self.stored.reports())
            for old in list(_corpora)[:-_SETS_KEPT]:
                del _corpora[old]
        return found

    @cached_property
    def phrases(self) -> dict[str, list[Phrase]]:
        return {x: list(map(Phrase.of, texts)) for x, texts in self.stored.phrases().items()}

    @cached_property
    def labels(self) -> dict[str, dict[int, LabelStatus]]:
        """A label exists while it has a phrase or a verdict."""
        verdicts = self.stored.verdicts()
        return {
            x: self.corpus.standings(self.phrases.get(x, ()), verdicts.get(x, {}))
            for x in sorted({*self.phrases, *verdicts})
        }


def report_sets(session: Session) -> list[ReportSet]:
    """What another command has deleted leaves this one's memory here."""
    with _OPENING:
        for key in [x for x in _corpora if not x.exists()]:
            del _corpora[key]
    return all_sets(session.workspace, session.keys)


def find_set(session: Session, name: str) -> ReportSet:
    sets = {x.name: x for x in report_sets(session)}
    if name not in sets:
        raise InputError(
            f"No set of reports has that name. There are: {', '.join(sets) or 'none'}."
        )
    return sets[name]


def import_reports(session: Session, path: Path, name: str) -> tuple[ReportSet, int, int]:
    """Also return how many reports have a patient id, and how many studies had no text."""
    check_name(name, "set")
    if session.keys.resolve().is_relative_to(session.root.resolve()):
        raise SetupError(
            "The key to reports must lie outside the workspace. Set WARDPROOF_KEYS to another "
            "folder."
        )
    reports, empty = read_reports(path)
    try:
        stored = add_set(session.workspace, session.keys, name, reports, synthetic=False)
    except NameTaken:
        raise InputError(
            f"A set of reports named {name} exists. Choose another --name, or delete that set."
        ) from None
    return stored, sum(bool(x.patient) for x in reports), empty


def delete_reports(session: Session, name: str) -> bool:
    """Return whether its key was in the keys' folder, and so is destroyed."""
    stored = find_set(session, name)
    had_key = stored.key.exists()
    stored.delete()
    return had_key


def store_demo_reports(session: Session) -> None:
    """A set that is there is left as it is, unless it is the demo's and its key is lost."""
    for held in report_sets(session):
        if held.name == DEMO and held.synthetic and not held.key.exists():
            held.delete()
    with suppress(NameTaken):
        reports = synthetic_reports(_DEMO_REPORTS, seed=_DEMO_SEED)
        add_set(session.workspace, session.keys, DEMO, reports, synthetic=True)
