"""Settle each case from its readers' last answers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from statistics import median

from wardproof.schemas.ct.annotations import ScanAnnotation
from wardproof.schemas.ehr.labels import LABEL_LEAD
from wardproof.schemas.reads import AnnotationT, Read, StayAnnotation

AWAITS_READS = "unsettled: too few reads"
NO_MAJORITY = "unsettled: no majority"
ONSETS_APART = "unsettled: onsets too far apart"
ARBITER_UNSURE = "unsettled: the arbiter could not tell"
NOT_ASKED = "not read"
_EARLIEST_ONSET = -30 * 24


@dataclass(frozen=True)
class CaseConsensus:
    """What a case's reads come to: an answer, or the reason that it is `unsettled`.

    Only a settled stay has an `answer`. A `disputed` one is for an arbiter to decide.
    """

    answer: StayAnnotation | None = None
    unsettled: str = ""
    disputed: bool = False

    @property
    def awaits_arbiter(self) -> bool:
        """Whether the readers could not settle it, and no arbiter has answered yet."""
        return self.disputed and self.unsettled not in ("", ARBITER_UNSURE)


def onset_range(last_hour: int) -> range:
    """Return the hours that a reader may give. A later onset would label no hour of the stay."""
    return range(_EARLIEST_ONSET, last_hour + LABEL_LEAD + 1)


def group_by_case(reads: Iterable[Read[AnnotationT]]) -> dict[str, list[Read[AnnotationT]]]:
    """Group reads by their case, keeping their order."""
    cases: dict[str, list[Read[AnnotationT]]] = {}
    for read in reads:
        cases.setdefault(read.case_id, []).append(read)
    return cases


def settle_stay(
    reads: Sequence[Read], *, readers: int, onset_within: int | None, absent: int = 0
) -> CaseConsensus:
    """Rule on one stay, of which `readers` reads were asked for and `absent` will never come.

    A majority is two or more, and over half of all who read or were asked. `cannot tell` makes
    none. Onset is the majority's median, rounded up to the hour. A stay is an arbiter's once no
    more reads can come, and their answer stands unless the readers' last answers settle it.
    """
    answers = [read.answer for read in reads if read.seat == "reader"]
    votes = Counter(answer.call for answer in answers if answer.call != "cannot_tell")
    needed = max(readers, len(answers), 2) // 2 + 1
    dispute = NO_MAJORITY
    if votes["not_septic"] >= needed:
        return CaseConsensus(StayAnnotation(call="not_septic"))
    if votes["septic"] >= needed:
        onsets = [answer.onset_hour for answer in answers if answer.onset_hour is not None]
        if onset_within is None or max(onsets) - min(onsets) <= onset_within:
            return CaseConsensus(StayAnnotation(call="septic", onset_hour=ceil(median(onsets))))
        dispute = ONSETS_APART
    missing = max(readers, 2) - len(answers)
    ruling = next((read.answer for read in reads if read.seat == "arbiter"), None)
    if not ruling:
        return CaseConsensus(
            unsettled=AWAITS_READS if missing > 0 else dispute, disputed=missing <= absent
        )
    if ruling.call == "cannot_tell":
        return CaseConsensus(unsettled=ARBITER_UNSURE, disputed=True)
    return CaseConsensus(ruling, disputed=True)


def settle_scan(
    reads: Sequence[Read[ScanAnnotation]], *, readers: int, absent: int = 0
) -> CaseConsensus:
    """Rule on one scan. It is settled once a reader has excluded it, or no more reads can come.

    Those who came must be over half of those who were asked.
    """
    fully_read = len(reads) >= max(readers - absent, readers // 2 + 1)
    excluded = any(read.answer.unusable for read in reads)
    return CaseConsensus(unsettled="" if fully_read or excluded else AWAITS_READS)
