"""Settle each case from its readers' last answers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from statistics import median

from wardproof.schemas.ct.annotations import ScanAnnotation
from wardproof.schemas.ehr.labels import LABEL_LEAD
from wardproof.schemas.reads import A, Read, StayAnnotation

AWAITS_READS = "unsettled: too few reads"
NO_MAJORITY = "unsettled: no majority"
ONSETS_APART = "unsettled: onsets too far apart"
ARBITER_UNSURE = "unsettled: the arbiter could not tell"
NOT_ASKED = "not read"
_EARLIEST_ONSET = -30 * 24


@dataclass(frozen=True)
class CaseConsensus:
    """Only a stay that is not `unsettled` has an `answer`. `disputed` ones are an arbiter's."""

    answer: StayAnnotation | None = None
    unsettled: str = ""
    disputed: bool = False

    @property
    def awaits_arbiter(self) -> bool:
        return self.disputed and self.unsettled not in ("", ARBITER_UNSURE)


def onset_range(last_hour: int) -> range:
    """Return the hours that a reader may give. A later onset would label no hour of the stay."""
    return range(_EARLIEST_ONSET, last_hour + LABEL_LEAD + 1)


def by_case(reads: Iterable[Read[A]]) -> dict[str, list[Read[A]]]:
    cases: dict[str, list[Read[A]]] = {}
    for read in reads:
        cases.setdefault(read.case_id, []).append(read)
    return cases


def settle(
    reads: Sequence[Read], *, readers: int, onset_within: int | None, absent: int = 0
) -> CaseConsensus:
    """Rule on one stay, of which `readers` reads were asked for and `absent` will never come.

    A majority is two or more, and over half of all who read or were asked. `cannot tell` makes
    none. Onset is the majority's median, rounded up to the hour. A stay is an arbiter's once no
    more reads can come, and their answer stands unless the readers' last answers settle it.
    """
    answers = [x.answer for x in reads if x.seat == "reader"]
    votes = Counter(x.call for x in answers if x.call != "cannot_tell")
    needed, dispute = max(readers, len(answers), 2) // 2 + 1, NO_MAJORITY
    if votes["not_septic"] >= needed:
        return CaseConsensus(StayAnnotation(call="not_septic"))
    if votes["septic"] >= needed:
        onsets = [x.onset_hour for x in answers if x.onset_hour is not None]
        if onset_within is None or max(onsets) - min(onsets) <= onset_within:
            return CaseConsensus(StayAnnotation(call="septic", onset_hour=ceil(median(onsets))))
        dispute = ONSETS_APART
    missing = max(readers, 2) - len(answers)
    if not (ruled := next((x.answer for x in reads if x.seat == "arbiter"), None)):
        return CaseConsensus(
            unsettled=AWAITS_READS if missing > 0 else dispute, disputed=missing <= absent
        )
    if ruled.call == "cannot_tell":
        return CaseConsensus(unsettled=ARBITER_UNSURE, disputed=True)
    return CaseConsensus(ruled, disputed=True)


def settle_scan(
    reads: Sequence[Read[ScanAnnotation]], *, readers: int, absent: int = 0
) -> CaseConsensus:
    """A scan is settled once one reader has excluded it, or no more reads can come.

    Those who came must be over half of those who were asked.
    """
    whole = len(reads) >= max(readers - absent, readers // 2 + 1)
    return CaseConsensus(
        unsettled="" if whole or any(x.answer.unusable for x in reads) else AWAITS_READS
    )
