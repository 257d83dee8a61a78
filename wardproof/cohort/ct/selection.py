"""Take one series of each study, so that no nodule counts twice, and give each case its codes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from wardproof.cohort.codes import SYNTHETIC, all_synthetic, random_codes
from wardproof.cohort.ct.burned_text import has_text
from wardproof.cohort.ct.lungs import find_lungs
from wardproof.cohort.ct.reading import Identity
from wardproof.cohort.ct.reasons import Reason
from wardproof.cohort.ct.spool import Candidate
from wardproof.files.sources import Say, ignore
from wardproof.schemas.ct.selection import RadiologyReport
from wardproof.schemas.ct.series import IMAGE_UIDS
from wardproof.schemas.errors import InputError

_NEARLY_AS_LONG, _NEARLY_AS_MUCH_LUNG = 0.9, 0.9
_SAY_EVERY = 10


@dataclass(frozen=True)
class Case:
    case_id: str
    patient_id: str
    candidate: Candidate
    reason: Reason | None

    @property
    def link(self) -> dict[str, str]:
        own = {"case_id": self.case_id, "patient_id": self.patient_id}
        own |= self.candidate.identity.model_dump(exclude={"image_uid"})
        return own | {
            "excluded": self.reason or "",
            IMAGE_UIDS: " ".join(self.candidate.image_uids),
        }


class Wanted:
    """Drawn studies. A report that gives study UIDs is matched by those, and else by accession."""

    def __init__(self, drawn: Sequence[RadiologyReport]) -> None:
        self._by_uid = {uid: x.accession for x in drawn for uid in x.study_uids}
        self._by_number = {x.accession.upper(): x.accession for x in drawn if not x.study_uids}

    def accession(self, own: Identity) -> str | None:
        """Return that of the drawn study to which an image belongs, if it belongs to one."""
        return self._by_uid.get(own.study_uid) or self._by_number.get(own.accession.upper())


def select(
    found: Iterable[Candidate], wanted: Wanted | None = None, say: Say = ignore
) -> list[Case]:
    """Return every series in the order of its code, which tells nothing of the source's order."""
    candidates = [
        replace(x, reason=Reason.NOT_DRAWN) if wanted and not wanted.accession(x.identity) else x
        for x in found
    ]
    usable = [n for n, x in enumerate(candidates) if not x.reason]
    for done, n in enumerate(usable, 1):
        candidates[n] = _looked_at(candidates[n])
        if done % _SAY_EVERY == 0:
            say(f"Checked the pixels of {done:,} of {len(usable):,} series")
    studies: dict[tuple[str, ...], list[Candidate]] = {}
    for x in (x for x in candidates if not x.reason):
        drawn = wanted and wanted.accession(x.identity)  # it can cover several study UIDs
        study = drawn or x.identity.study_uid or x.identity.series_uid
        studies.setdefault((*_patient(x), study), []).append(x)
    if wanted and len({key[-1] for key in studies}) < len(studies):
        raise InputError(
            "Images of several patients have one drawn accession number. Give the table of "
            "reports a column study_uid, or send only the right patient's images."
        )
    chosen = {_best(series).identity.series_uid for series in studies.values()}
    patients = list(dict.fromkeys(map(_patient, candidates)))
    mark = SYNTHETIC * all_synthetic(x.identity.patient for x in candidates)
    codes = dict(zip(patients, random_codes(f"{mark}p", len(patients)), strict=True))
    cases = [
        Case(
            code,
            codes[_patient(x)],
            x,
            None if x.identity.series_uid in chosen else x.reason or Reason.OTHER_SERIES,
        )
        for code, x in zip(random_codes(f"{mark}c", len(candidates)), candidates, strict=True)
    ]
    return sorted(cases, key=lambda x: x.case_id)


def _looked_at(candidate: Candidate) -> Candidate:
    series = candidate.load()
    if has_text(series):
        return replace(candidate, reason=Reason.TEXT)
    lungs = find_lungs(series)
    if lungs.top_is_cut or lungs.base_is_cut:
        return replace(candidate, reason=Reason.NO_TOP if lungs.top_is_cut else Reason.NO_BASE)
    return replace(candidate, lung_litres=lungs.litres)


def _patient(candidate: Candidate) -> tuple[str, ...]:
    """With no id, each study is a patient of its own."""
    own = candidate.identity
    return (own.issuer, own.patient) if own.patient else ("", "", own.study_uid or own.series_uid)


def _best(series: list[Candidate]) -> Candidate:
    """Prefer both lungs whole; one named as the chest; an original; the thinnest; the earliest.

    If none shows lungs, the longest and widest stand for those that would hold them.
    """

    def kind(x: Candidate) -> tuple[bool, bool]:
        assert x.headers[0].acquisition
        return not x.headers[0].acquisition.chest, x.headers[0].acquisition.derived

    def fineness(x: Candidate) -> tuple[float, float, str]:
        assert x.headers[0].acquisition
        return x.headers[0].acquisition.thickness, x.headers[0].number, x.identity.series_uid

    whole = _nearly_largest(series, lambda x: x.lung_litres, _NEARLY_AS_MUCH_LUNG)
    alike = [x for x in whole if kind(x) == min(map(kind, whole))]
    if not any(x.lung_litres for x in alike):
        alike = _nearly_largest(alike, lambda x: x.length, _NEARLY_AS_LONG)
        alike = _nearly_largest(alike, lambda x: x.width, _NEARLY_AS_LONG)
    return min(alike, key=fineness)


def _nearly_largest(
    series: list[Candidate], size: Callable[[Candidate], float], share: float
) -> list[Candidate]:
    largest = max(map(size, series))
    return [x for x in series if size(x) >= share * largest]
