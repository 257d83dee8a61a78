"""What an analyst may do with radiology reports. No phrase or text is logged, or in an error.

A page knows a report by its number, which is its index in the set plus one.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

from wardproof.annotation.radiology_reports.phrases import Hit, Phrase
from wardproof.catalog import radiology_reports, study_selections
from wardproof.catalog.cohorts import check_name
from wardproof.catalog.radiology_reports import LabelledReports
from wardproof.schemas.ct.selection import Criteria, LabelStatus, Selection, Verdict
from wardproof.schemas.errors import InputError, NotAllowed
from wardproof.viewer.services.auth import UserContext

Json = dict[str, Any]
MOST_LABELS = 40
MOST_PHRASES = 200
MOST_EXCERPTS = 50
_CHARACTERS_BEFORE = 45  # of an excerpt, around a mention
_CHARACTERS_AFTER = 70


def set_names(user: UserContext) -> list[str]:
    """Return the names of the sets of reports that this analyst may see."""
    user.check_analyst()
    return [
        report_set.name
        for report_set in radiology_reports.report_sets(user.session)
        if report_set.synthetic or not user.account.demo
    ]


def overview(user: UserContext, name: str) -> Json:
    """Return a set's size, and each of its labels with its phrases and counts."""
    return _overview(_open_set(user, name))


def search(user: UserContext, name: str, phrase: str) -> dict[str, list[int]]:
    """Return reports' numbers by the phrase's strongest sense. With no phrase, return all."""
    reports = _open_set(user, name)
    if not phrase.strip():
        return {"all": list(range(1, reports.stored.size + 1))}
    senses = reports.corpus.senses([Phrase.of(phrase)])
    return _numbers_by_kind(senses, "affirmed", "negated", "history")


def labelled(user: UserContext, name: str, label: str) -> dict[str, list[int]]:
    """Return reports' numbers by status, and those whose mentions gave them no soft label."""
    reports = _open_set(user, name)
    senses = reports.corpus.senses(reports.phrases.get(label, ()))
    statuses = reports.labels.get(label, {})
    return _numbers_by_kind({**senses, **statuses}, *get_args(LabelStatus), "negated", "history")


def excerpts(
    user: UserContext, name: str, numbers: Sequence[int], phrase: str, label: str
) -> list[Json]:
    """Return a line of each report, around its strongest mention."""
    reports = _open_set(user, name)
    phrases = _phrases_to_highlight(reports, phrase, label)
    indices = [_index_of(reports, number) for number in numbers[:MOST_EXCERPTS]]
    reports.stored.log("studies.list", reports=" ".join(str(index + 1) for index in indices))
    corpus = reports.corpus
    return [
        {
            "number": index + 1,
            "parts": _excerpt(corpus.reports[index].text, corpus.hits(index, phrases)),
        }
        for index in indices
    ]


def open_report(user: UserContext, name: str, number: int, phrase: str, label: str) -> Json:
    """Log that a report was opened, and return it with its labels.

    `parts` is the whole text, cut at each mention of the phrase, or of the label's phrases.
    """
    reports = _open_set(user, name)
    index = _index_of(reports, number)
    report = reports.corpus.reports[index]
    hits = reports.corpus.hits(index, _phrases_to_highlight(reports, phrase, label))
    reports.stored.log("studies.open", report=number)
    return {
        "number": number,
        "accession": report.accession,
        "parts": list(_split_at_hits(report.text, hits)),
        "labels": {other: statuses.get(index) for other, statuses in reports.labels.items()},
    }


def tie(user: UserContext, name: str, label: str, phrase: str) -> Json:
    """Add a phrase to a label, and return the set's new overview.

    A label's name is printed in the PDF, so one that could be a record number is refused.
    """
    reports = _open_set(user, name)
    label = "-".join(label.lower().split())
    check_name(label, "label")
    if re.search(r"\d{4}", label):
        raise InputError("A label's name is printed in the PDF. Leave long numbers out of it.")
    phrase_count = sum(map(len, reports.phrases.values()))
    if len({*reports.labels, label}) > MOST_LABELS or phrase_count >= MOST_PHRASES:
        raise InputError(
            f"A set takes {MOST_LABELS} labels and {MOST_PHRASES} phrases. Untie one first."
        )
    reports.stored.tie(label, str(Phrase.of(phrase)), tied=True)
    return _overview(LabelledReports(reports.stored)) | {"label": label}


def untie(user: UserContext, name: str, label: str, phrase: str) -> Json:
    """Remove a phrase from a label. Manual confirmations and rejections are kept."""
    reports = _open_set(user, name)
    parsed = Phrase.of(phrase)
    if parsed in reports.phrases.get(label, ()):
        reports.stored.tie(label, str(parsed), tied=False)
    return _overview(LabelledReports(reports.stored))


def decide(user: UserContext, name: str, label: str, number: int, verdict: Verdict | None) -> Json:
    """Confirm or reject a label on one report, even one with no soft label. None takes it back."""
    reports = _open_set(user, name)
    if label not in reports.phrases and label not in reports.labels:
        raise InputError("That label no longer exists. Load the page again.")
    index = _index_of(reports, number)
    reports.stored.set_verdict(label, index, verdict)
    updated = LabelledReports(reports.stored)
    return _overview(updated) | {"standing": updated.labels.get(label, {}).get(index)}


def preview(user: UserContext, name: str, criteria: Criteria) -> Selection:
    """Return what a draw would give, as counts, so that no one can try seeds until it suits."""
    return study_selections.propose(_open_set(user, name), "preview", criteria).selection


def draw(user: UserContext, name: str, selection: str, criteria: Criteria) -> Selection:
    """Draw studies at random, and store them as the selection of this name."""
    return study_selections.store_selection(_open_set(user, name), selection, criteria)


def selections(user: UserContext, name: str) -> list[Selection]:
    """Return the selections that have been drawn from a set."""
    return study_selections.list_selections(user.session, _open_set(user, name).stored.token)


def _open_set(user: UserContext, name: str) -> LabelledReports:
    if name not in set_names(user):
        raise NotAllowed("There is no such set of reports, or it is not for this account.")
    return LabelledReports(radiology_reports.find_report_set(user.session, name))


def _overview(reports: LabelledReports) -> Json:
    labels = [
        {
            "name": label,
            "phrases": list(map(str, reports.phrases.get(label, ()))),
            "counts": dict.fromkeys(get_args(LabelStatus), 0) | Counter(statuses.values()),
        }
        for label, statuses in reports.labels.items()
    ]
    return {
        "name": reports.stored.name,
        "size": reports.stored.size,
        "synthetic": reports.stored.synthetic,
        "labels": labels,
    }


def _numbers_by_kind(kind_by_index: Mapping[int, str], *kinds: str) -> dict[str, list[int]]:
    return {
        wanted: sorted(index + 1 for index, kind in kind_by_index.items() if kind == wanted)
        for wanted in kinds
    }


def _index_of(reports: LabelledReports, number: int) -> int:
    if not 1 <= number <= reports.stored.size:
        raise InputError("This set has no report of that number.")
    return number - 1


def _phrases_to_highlight(reports: LabelledReports, phrase: str, label: str) -> list[Phrase]:
    return [Phrase.of(phrase)] if phrase.strip() else reports.phrases.get(label, [])


def _excerpt(text: str, hits: Sequence[Hit]) -> list[list[str]]:
    """Return the text around the strongest hit, as pairs of a piece and its sense, if any."""
    if not hits:
        return [[text[: _CHARACTERS_BEFORE + _CHARACTERS_AFTER], ""]]
    strongest = min(hits, key=lambda hit: (hit.sense != "affirmed", hit.sense != "negated"))
    before = text[max(strongest.start - _CHARACTERS_BEFORE, 0) : strongest.start]
    if strongest.start > _CHARACTERS_BEFORE:
        before = re.sub(r"^\S*", "…", before)
    mention = text[strongest.start : strongest.end]
    after = text[strongest.end : strongest.end + _CHARACTERS_AFTER]
    return [[before, ""], [mention, strongest.sense], [after, ""]]


def _split_at_hits(text: str, hits: Sequence[Hit]) -> Iterator[tuple[str, str]]:
    """Yield the whole text, as pairs of a piece and its sense, if any."""
    position = 0
    for hit in hits:
        yield text[position : hit.start], ""
        yield text[hit.start : hit.end], hit.sense
        position = hit.end
    yield text[position:], ""
