"""Take one series of each study, so that no nodule counts twice, and give each case its codes."""

from collections.abc import Iterable
from dataclasses import dataclass

from wardproof.cohort.codes import SYNTHETIC, random_codes
from wardproof.cohort.ct.reasons import Reason
from wardproof.cohort.ct.spool import Candidate


@dataclass(frozen=True)
class Case:
    case_id: str
    patient_id: str
    candidate: Candidate
    reason: Reason | None

    @property
    def link(self) -> dict[str, str]:
        own = {"case_id": self.case_id, "patient_id": self.patient_id}
        return own | dict(self.candidate.identity) | {"excluded": self.reason or ""}


def select(found: Iterable[Candidate]) -> list[Case]:
    """Return every series in the order of its code, which tells nothing of the source's order."""
    candidates = list(found)
    taken: dict[tuple[str, ...], Candidate] = {}
    for candidate in sorted((x for x in candidates if not x.reason), key=_preference):
        own = candidate.identity
        taken.setdefault((*_patient(candidate), own.study_uid or own.series_uid), candidate)
    chosen = {x.identity.series_uid for x in taken.values()}
    patients = list(dict.fromkeys(map(_patient, candidates)))
    mark = SYNTHETIC * any(x.identity.patient.startswith(SYNTHETIC) for x in candidates)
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


def _patient(candidate: Candidate) -> tuple[str, ...]:
    """With no id, each study is a patient of its own."""
    own = candidate.identity
    return (own.issuer, own.patient) if own.patient else ("", "", own.study_uid or own.series_uid)


def _preference(candidate: Candidate) -> tuple[object, ...]:
    """The chest first; then the thinnest, an original, the most slices, and the earliest."""
    header = candidate.headers[0]
    assert header.acquisition
    own, slices = header.acquisition, len(candidate.files)
    return (
        not own.chest,
        own.thickness,
        own.derived,
        -slices,
        header.number,
        candidate.identity.series_uid,
    )
