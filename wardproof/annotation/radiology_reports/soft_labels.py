"""Search a set of reports, and spread a label to those that affirm one of its phrases."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache

from wardproof.annotation.radiology_reports.phrases import Hit, Phrase, Sense
from wardproof.annotation.radiology_reports.sentences import Prose
from wardproof.schemas.ct.selection import LabelStatus, RadiologyReport, Verdict

STRONGEST_FIRST: tuple[Sense, ...] = ("affirmed", "negated", "history")
_PHRASES_KEPT = 256


class Corpus:
    """A report is known by its place. What a phrase matches is remembered."""

    def __init__(self, reports: Sequence[RadiologyReport]) -> None:
        self.reports = reports
        self._matches = lru_cache(_PHRASES_KEPT)(self._search)

    def senses(self, phrases: Iterable[Phrase]) -> dict[int, Sense]:
        """Return the strongest sense in which each report mentions any of these."""
        found = [self._matches(x) for x in phrases]
        return {n: sense for sense in STRONGEST_FIRST[::-1] for x in found for n in x[sense]}

    def standings(
        self, phrases: Iterable[Phrase], verdicts: Mapping[int, Verdict]
    ) -> dict[int, LabelStatus]:
        """A person's verdict stands, whatever phrases are tied or untied later."""
        soft: dict[int, LabelStatus] = {
            n: "unreviewed" for x in phrases for n in self._matches(x)["affirmed"]
        }
        return {**soft, **verdicts}

    def hits(self, place: int, phrases: Iterable[Phrase]) -> list[Hit]:
        """Return them in order. Of two that overlap, the stronger and then the longer is kept."""
        prose, kept, taken = self._prose[place], [], set[int]()
        found = (hit for x in phrases for hit in x.hits(prose))
        for hit in sorted(found, key=lambda x: (STRONGEST_FIRST.index(x.sense), x.start - x.end)):
            if taken.isdisjoint(span := range(hit.start, hit.end)):
                kept.append(hit)
                taken.update(span)
        return sorted(kept)

    @cached_property
    def _prose(self) -> list[Prose]:
        return [Prose.of(x.text) for x in self.reports]

    def _search(self, phrase: Phrase) -> dict[Sense, list[int]]:
        found: dict[Sense, list[int]] = {x: [] for x in STRONGEST_FIRST}
        for place, prose in enumerate(self._prose):
            for sense in (x.sense for x in phrase.hits(prose)):
                found[sense].append(place)
                if sense == "affirmed":
                    break
        return found
