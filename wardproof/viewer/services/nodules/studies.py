"""What an analyst may do with radiology reports. No phrase or text is logged, or in an error."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

from wardproof.annotation.radiology_reports.phrases import Hit, Phrase
from wardproof.catalog import radiology_reports, study_selections
from wardproof.catalog.cohorts import check_name
from wardproof.catalog.radiology_reports import Labelled
from wardproof.schemas.ct.selection import Criteria, LabelStatus, Selection, Verdict
from wardproof.schemas.errors import InputError, NotAllowed
from wardproof.viewer.services.auth import UserContext

Shown = dict[str, Any]
MOST_LABELS, MOST_PHRASES, MOST_EXCERPTS = 40, 200, 50
_BEFORE, _AFTER = 45, 70


def set_names(visit: UserContext) -> list[str]:
    visit.check_analyst()
    return [
        x.name
        for x in radiology_reports.report_sets(visit.session)
        if x.synthetic or not visit.account.demo
    ]


def overview(visit: UserContext, name: str) -> Shown:
    return _overview(_open(visit, name))


def search(visit: UserContext, name: str, phrase: str) -> dict[str, list[int]]:
    """Return reports' numbers by the phrase's strongest sense. With no phrase, return all."""
    own = _open(visit, name)
    if not phrase.strip():
        return {"all": list(range(1, own.stored.size + 1))}
    return _numbers(own.corpus.senses([Phrase.of(phrase)]), "affirmed", "negated", "history")


def labelled(visit: UserContext, name: str, label: str) -> dict[str, list[int]]:
    """Return reports' numbers by standing, and those whose mentions gave them no soft label."""
    own = _open(visit, name)
    found = {**own.corpus.senses(own.phrases.get(label, ())), **own.labels.get(label, {})}
    return _numbers(found, *get_args(LabelStatus), "negated", "history")


def excerpts(
    visit: UserContext, name: str, numbers: Sequence[int], phrase: str, label: str
) -> list[Shown]:
    """Return a line of each report, around its strongest mention."""
    own, found = _open(visit, name), []
    phrases, places = (
        _phrases(own, phrase, label),
        [_place(own, x) for x in numbers[:MOST_EXCERPTS]],
    )
    own.stored.log("studies.list", reports=" ".join(str(x + 1) for x in places))
    for place in places:
        text, hits = own.corpus.reports[place].text, own.corpus.hits(place, phrases)
        parts = [[text[: _BEFORE + _AFTER], ""]]
        if hit := min(
            hits, key=lambda x: (x.sense != "affirmed", x.sense != "negated"), default=None
        ):
            before = text[max(hit.start - _BEFORE, 0) : hit.start]
            before = re.sub(r"^\S*", "…", before) if hit.start > _BEFORE else before
            after = text[hit.end : hit.end + _AFTER]
            parts = [[before, ""], [text[hit.start : hit.end], hit.sense], [after, ""]]
        found.append({"number": place + 1, "parts": parts})
    return found


def open_report(visit: UserContext, name: str, number: int, phrase: str, label: str) -> Shown:
    """`parts` is the whole text, cut at each mention of the phrase, or of the label's phrases."""
    own = _open(visit, name)
    report = own.corpus.reports[place := _place(own, number)]
    hits = own.corpus.hits(place, _phrases(own, phrase, label))
    own.stored.log("studies.open", report=number)
    return {
        "number": number,
        "accession": report.accession,
        "parts": list(_parts(report.text, hits)),
        "labels": {x: standings.get(place) for x, standings in own.labels.items()},
    }


def tie(visit: UserContext, name: str, label: str, phrase: str) -> Shown:
    """A label's name is printed in the PDF, so one that could be a record number is refused."""
    own, label = _open(visit, name), "-".join(label.lower().split())
    check_name(label, "label")
    if re.search(r"\d{4}", label):
        raise InputError("A label's name is printed in the PDF. Leave long numbers out of it.")
    phrases = sum(map(len, own.phrases.values()))
    if len({*own.labels, label}) > MOST_LABELS or phrases >= MOST_PHRASES:
        raise InputError(
            f"A set takes {MOST_LABELS} labels and {MOST_PHRASES} phrases. Untie one first."
        )
    own.stored.tie(label, str(Phrase.of(phrase)), tied=True)
    return _overview(Labelled(own.stored)) | {"label": label}


def untie(visit: UserContext, name: str, label: str, phrase: str) -> Shown:
    """Verdicts stay as they are."""
    own = _open(visit, name)
    if (parsed := Phrase.of(phrase)) in own.phrases.get(label, ()):
        own.stored.tie(label, str(parsed), tied=False)
    return _overview(Labelled(own.stored))


def decide(
    visit: UserContext, name: str, label: str, number: int, verdict: Verdict | None
) -> Shown:
    """A report with no soft label can be confirmed too. None takes a verdict back."""
    own = _open(visit, name)
    if label not in own.phrases and label not in own.labels:
        raise InputError("That label no longer exists. Load the page again.")
    own.stored.decide(label, place := _place(own, number), verdict)
    own = Labelled(own.stored)
    return _overview(own) | {"standing": own.labels.get(label, {}).get(place)}


def preview(visit: UserContext, name: str, criteria: Criteria) -> Selection:
    """Only counts are shown, so that no one can try seeds until the studies suit them."""
    return study_selections.propose(_open(visit, name), "preview", criteria).selection


def draw(visit: UserContext, name: str, selection: str, criteria: Criteria) -> Selection:
    return study_selections.store_selection(_open(visit, name), selection, criteria)


def drawn(visit: UserContext, name: str) -> list[Selection]:
    return study_selections.selections(visit.session, _open(visit, name).stored.token)


def _open(visit: UserContext, name: str) -> Labelled:
    if name not in set_names(visit):
        raise NotAllowed("There is no such set of reports, or it is not for this account.")
    return Labelled(radiology_reports.find_set(visit.session, name))


def _overview(own: Labelled) -> Shown:
    labels = [
        {"name": x, "phrases": list(map(str, own.phrases.get(x, ())))}
        | {"counts": dict.fromkeys(get_args(LabelStatus), 0) | Counter(standings.values())}
        for x, standings in own.labels.items()
    ]
    stored = own.stored
    return {
        "name": stored.name,
        "size": stored.size,
        "synthetic": stored.synthetic,
        "labels": labels,
    }


def _numbers(found: Mapping[int, str], *kinds: str) -> dict[str, list[int]]:
    return {kind: sorted(n + 1 for n, x in found.items() if x == kind) for kind in kinds}


def _place(own: Labelled, number: int) -> int:
    if not 1 <= number <= own.stored.size:
        raise InputError("This set has no report of that number.")
    return number - 1


def _phrases(own: Labelled, phrase: str, label: str) -> list[Phrase]:
    return [Phrase.of(phrase)] if phrase.strip() else own.phrases.get(label, [])


def _parts(text: str, hits: Sequence[Hit]) -> Iterator[tuple[str, str]]:
    done = 0
    for hit in hits:
        yield text[done : hit.start], ""
        yield text[hit.start : (done := hit.end)], hit.sense
    yield text[done:], ""
