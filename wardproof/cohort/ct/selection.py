"""Take one series of each study, so that no nodule counts twice, and give each case its codes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from wardproof.cohort.codes import SYNTHETIC, all_synthetic, random_codes
from wardproof.cohort.ct.burned_text import has_text
from wardproof.cohort.ct.lungs import find_lungs
from wardproof.cohort.ct.reading import Identity
from wardproof.cohort.ct.reasons import Reason
from wardproof.cohort.ct.spool import Candidate
from wardproof.files.sources import Say, say_nothing
from wardproof.schemas.ct.selection import RadiologyReport
from wardproof.schemas.ct.series import IMAGE_UIDS
from wardproof.schemas.errors import InputError

_NEARLY_AS_LONG = 0.9
_NEARLY_AS_MUCH_LUNG = 0.9
_SAY_EVERY = 10


@dataclass(frozen=True)
class Case:
    """One series under its codes. `reason` says why it is excluded, or is None if it is taken."""

    case_id: str
    patient_id: str
    candidate: Candidate
    reason: Reason | None

    @property
    def link(self) -> dict[str, str]:
        """The row of the encrypted link that leads from these codes back to the patient."""
        return {
            "case_id": self.case_id,
            "patient_id": self.patient_id,
            **self.candidate.identity.model_dump(exclude={"image_uid"}),
            "excluded": self.reason or "",
            IMAGE_UIDS: " ".join(self.candidate.image_uids),
        }


class DrawnStudies:
    """The studies that were drawn from radiology reports, to match images against.

    A report that gives study UIDs is matched by those, and any other by its accession number.
    """

    def __init__(self, drawn: Sequence[RadiologyReport]) -> None:
        self._by_uid = {uid: report.accession for report in drawn for uid in report.study_uids}
        self._by_number = {
            report.accession.upper(): report.accession for report in drawn if not report.study_uids
        }

    def accession(self, identity: Identity) -> str | None:
        """Return the accession number of the drawn study that an image belongs to, if any."""
        return self._by_uid.get(identity.study_uid) or self._by_number.get(
            identity.accession.upper()
        )


def select_cases(
    series: Iterable[Candidate], wanted: DrawnStudies | None = None, say: Say = say_nothing
) -> list[Case]:
    """Check each series, take the best of each study, and return them all as cases.

    They are in the order of their codes, which tells nothing of the source's order.
    """
    candidates = list(series)
    for index, candidate in enumerate(candidates):
        if wanted and not wanted.accession(candidate.identity):
            candidates[index] = replace(candidate, reason=Reason.NOT_DRAWN)
    usable = [index for index, candidate in enumerate(candidates) if not candidate.reason]
    for done, index in enumerate(usable, 1):
        candidates[index] = _check_pixels(candidates[index])
        if done % _SAY_EVERY == 0:
            say(f"Checked the pixels of {done:,} of {len(usable):,} series")
    chosen = {_best_series(study).identity.series_uid for study in _by_study(candidates, wanted)}
    return sorted(_assign_codes(candidates, chosen), key=lambda case: case.case_id)


def _by_study(candidates: list[Candidate], wanted: DrawnStudies | None) -> list[list[Candidate]]:
    """Group the series that are not excluded by patient and study."""
    studies: dict[tuple[str, ...], list[Candidate]] = {}
    for candidate in candidates:
        if candidate.reason:
            continue
        identity = candidate.identity
        accession = wanted and wanted.accession(identity)  # it can cover several study UIDs
        study = accession or identity.study_uid or identity.series_uid
        studies.setdefault((*_patient_key(candidate), study), []).append(candidate)
    if wanted and len({key[-1] for key in studies}) < len(studies):
        raise InputError(
            "Images of several patients have one drawn accession number. Give the table of "
            "reports a column study_uid, or send only the right patient's images."
        )
    return list(studies.values())


def _assign_codes(candidates: list[Candidate], chosen: set[str]) -> list[Case]:
    """Give each series and patient a random code. `chosen` has the UIDs of the series taken."""
    is_synthetic = all_synthetic(candidate.identity.patient for candidate in candidates)
    prefix = SYNTHETIC if is_synthetic else ""
    patients = list(dict.fromkeys(map(_patient_key, candidates)))
    patient_codes = dict(zip(patients, random_codes(f"{prefix}p", len(patients)), strict=True))
    case_codes = random_codes(f"{prefix}c", len(candidates))
    cases = []
    for code, candidate in zip(case_codes, candidates, strict=True):
        reason = None
        if candidate.identity.series_uid not in chosen:
            reason = candidate.reason or Reason.OTHER_SERIES
        cases.append(Case(code, patient_codes[_patient_key(candidate)], candidate, reason))
    return cases


def _check_pixels(candidate: Candidate) -> Candidate:
    """Exclude a series that has burned-in text or cut-off lungs, or else note its lungs' size."""
    series = candidate.load()
    if has_text(series):
        return replace(candidate, reason=Reason.TEXT)
    lungs = find_lungs(series)
    if lungs.top_is_cut or lungs.base_is_cut:
        return replace(candidate, reason=Reason.NO_TOP if lungs.top_is_cut else Reason.NO_BASE)
    return replace(candidate, lung_litres=lungs.litres)


def _patient_key(candidate: Candidate) -> tuple[str, ...]:
    """Return what tells one patient from another. With no id, each study is its own patient."""
    identity = candidate.identity
    return (
        (identity.issuer, identity.patient)
        if identity.patient
        else ("", "", identity.study_uid or identity.series_uid)
    )


def _best_series(series: list[Candidate]) -> Candidate:
    """Choose one of a study's series.

    The order of preference is: both lungs whole, named as the chest, an original, the thinnest, and
    the earliest.

    If none shows lungs, the longest and widest stand for those that would hold them.
    """

    def kind(candidate: Candidate) -> tuple[bool, bool]:
        assert candidate.headers[0].acquisition
        return not candidate.headers[0].acquisition.chest, candidate.headers[0].acquisition.derived

    def fineness(candidate: Candidate) -> tuple[float, float, str]:
        assert candidate.headers[0].acquisition
        return (
            candidate.headers[0].acquisition.thickness,
            candidate.headers[0].number,
            candidate.identity.series_uid,
        )

    whole = _nearly_largest(series, lambda candidate: candidate.lung_litres, _NEARLY_AS_MUCH_LUNG)
    alike = [candidate for candidate in whole if kind(candidate) == min(map(kind, whole))]
    if not any(candidate.lung_litres for candidate in alike):
        alike = _nearly_largest(alike, lambda candidate: candidate.length, _NEARLY_AS_LONG)
        alike = _nearly_largest(alike, lambda candidate: candidate.width, _NEARLY_AS_LONG)
    return min(alike, key=fineness)


def _nearly_largest(
    series: list[Candidate], size: Callable[[Candidate], float], share: float
) -> list[Candidate]:
    """Return the series whose size is at least this share of the largest."""
    largest = max(map(size, series))
    return [candidate for candidate in series if size(candidate) >= share * largest]
