"""Search a set of reports, and spread a label to those that affirm one of its phrases."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache

from wardproof.annotation.radiology_reports.phrases import Hit, Phrase, Sense
from wardproof.annotation.radiology_reports.sentences import Prose
from wardproof.schemas.ct.selection import LabelStatus, RadiologyReport, Verdict

STRONGEST_FIRST: tuple[Sense, ...] = ("affirmed", "negated", "history")
_PHRASES_KEPT = 256


class Corpus:
    """Reports that can be searched, each known by its index. A phrase's matches are cached."""

    def __init__(self, reports: Sequence[RadiologyReport]) -> None:
        self.reports = reports
        self._matches = lru_cache(_PHRASES_KEPT)(self._search)

    def senses(self, phrases: Iterable[Phrase]) -> dict[int, Sense]:
        """Return the strongest sense in which each report mentions any of these."""
        matches = [self._matches(phrase) for phrase in phrases]
        senses: dict[int, Sense] = {}
        for sense in reversed(STRONGEST_FIRST):
            for by_sense in matches:
                senses.update(dict.fromkeys(by_sense[sense], sense))
        return senses

    def statuses(
        self, phrases: Iterable[Phrase], verdicts: Mapping[int, Verdict]
    ) -> dict[int, LabelStatus]:
        """Return the status of a label on each report that affirms a phrase or has a verdict.

        A person's verdict stands, whatever phrases are added to the label or removed later.
        """
        soft: dict[int, LabelStatus] = {
            index: "unreviewed" for phrase in phrases for index in self._matches(phrase)["affirmed"]
        }
        return {**soft, **verdicts}

    def hits(self, index: int, phrases: Iterable[Phrase]) -> list[Hit]:
        """Return the mentions of these phrases in one report, in order.

        Of two that overlap, the stronger and then the longer is kept.
        """
        prose = self._prose[index]
        hits = [hit for phrase in phrases for hit in phrase.hits(prose)]
        hits.sort(key=lambda hit: (STRONGEST_FIRST.index(hit.sense), hit.start - hit.end))
        kept = []
        taken: set[int] = set()
        for hit in hits:
            span = range(hit.start, hit.end)
            if taken.isdisjoint(span):
                kept.append(hit)
                taken.update(span)
        return sorted(kept)

    @cached_property
    def _prose(self) -> list[Prose]:
        return [Prose.of(report.text) for report in self.reports]

    def _search(self, phrase: Phrase) -> dict[Sense, list[int]]:
        """Return the reports that mention a phrase, by sense. Each is read until it affirms it."""
        by_sense: dict[Sense, list[int]] = {sense: [] for sense in STRONGEST_FIRST}
        for index, prose in enumerate(self._prose):
            for hit in phrase.hits(prose):
                by_sense[hit.sense].append(index)
                if hit.sense == "affirmed":
                    break
        return by_sense
