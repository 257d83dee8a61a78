"""A reader's or arbiter's work. Nothing here loads a label set, a run or a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field, ValidationError

from wardproof.annotation.consensus import ONSETS_APART, onset_range
from wardproof.pipeline.rounds import StoredRound
from wardproof.pipeline.visits.charts import charts_of
from wardproof.pipeline.visits.gate import Visit
from wardproof.schemas.base import Model
from wardproof.schemas.errors import InputError, NotAllowed
from wardproof.schemas.reads import (
    MAX_NOTE,
    SIMULATED,
    Answer,
    Call,
    Confidence,
    Read,
    Round,
    Seat,
)


class SavedElsewhere(InputError):
    """The same person has answered this case in another window meanwhile."""


class Form(Model):
    """An answer as far as it has been filled in.

    `versions` is how many had been saved when it was opened, or None to replace whatever has been.
    """

    cohort: str
    round: str
    case_id: str
    reader: str | None = Field(None, description="Whose screen it was filled in on.")
    versions: int | None = Field(None, ge=0, le=10**6)
    call: Call | None = None
    onset_hour: int | None = Field(None, ge=-(10**6), le=10**6)
    confidence: Confidence | None = None
    note: str = Field("", max_length=MAX_NOTE)


@dataclass(frozen=True)
class Queue:
    """One person's cases in one round, in order, and their last answers."""

    round: Round
    seat: Seat
    closed: bool
    cases: list[str]
    answers: dict[str, Read]
    unsaved: frozenset[str] = frozenset()  # cases with a change that they left behind

    def next_after(self, case_id: str | None) -> str | None:
        """Return the next case with no answer, going round to those that were skipped."""
        start = self.cases.index(case_id) + 1 if case_id in self.cases else 0
        ahead = (*self.cases[start:], *self.cases[:start])
        return next((x for x in ahead if x not in self.answers), None)


def queues(visit: Visit) -> list[Queue]:
    own = (x for x in visit.seats if _seat(visit, x) in visit.account.roles)
    return [replace(_queue(visit, x), unsaved=_unsaved(x, visit.account.name)) for x in own]


def open_case(visit: Visit, cohort: str, round_name: str, case_id: str) -> dict[str, Any]:
    """Log that a case was opened, and return all that its screen shows."""
    stored, queue = _own(visit, cohort, round_name, case_id)
    name, charts = visit.account.name, charts_of(visit.shared, cohort)
    visit.session.workspace.audit.append("case.open", cohort=cohort, round=round_name, case=case_id)
    versions = stored.reads.versions(notes=True, reader=name, case_id=case_id)
    draft = stored.reads.drafts(name).get(case_id)
    place, stay = queue.cases.index(case_id), charts.places[case_id]
    sheet = charts.flowsheet(stay)
    onsets = _onsets(sheet, charts.last_hour(stay))
    return {
        "reader": name,
        "cohort": cohort,
        "round": round_name,
        "case_id": case_id,
        "closed": stored.closed,
        "number": place + 1,
        "cases": len(queue.cases),
        "answered": len(queue.answers),
        "previous": queue.cases[place - 1] if place else None,
        "following": queue.cases[place + 1] if place + 1 < len(queue.cases) else None,
        "instruction": stored.round.instruction,
        "flowsheet": sheet,
        "onsets": [onsets[0], onsets[-1]],
        "longest_note": MAX_NOTE,
        "versions": [as_shown(x) for x in versions],
        "draft": draft if draft and _changes(stored, draft, versions) else None,
        "dispute": _dispute(stored, case_id) if queue.seat == "arbiter" else None,
    }


def save_answer(visit: Visit, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Once the answer is on disk, return the `next` case to read and this one's `versions`."""
    form = _form(visit, fields)
    stored, queue = _own(visit, form.cohort, form.round, form.case_id)
    if not form.call:
        raise InputError("Choose septic, not septic or cannot tell.")
    if (onset := form.onset_hour if form.call == "septic" else None) is not None:
        charts = charts_of(visit.shared, form.cohort)
        stay = charts.places[form.case_id]
        hours, last = (
            _onsets(charts.flowsheet(stay), charts.last_hour(stay)),
            queue.answers.get(form.case_id),
        )
        if onset not in hours and not (last and last.answer.onset_hour == onset):
            raise InputError(
                f"Hour {onset} is outside this stay. Give one from {hours[0]} to {hours[-1]}."
            )
    elif form.call == "septic":
        raise InputError("Set the onset: click the chart, or type the hour.")
    read = Read(
        case_id=form.case_id,
        reader=visit.account.name,
        seat=queue.seat,
        answer=Answer(call=form.call, onset_hour=onset, confidence=form.confidence),
        note=form.note.strip(),
    )
    versions = stored.reads.versions(notes=True, reader=read.reader, case_id=read.case_id)
    stale = versions and form.versions not in (None, len(versions))
    if stale and (versions[-1].answer, versions[-1].note) != (read.answer, read.note):
        raise SavedElsewhere(
            "You saved another answer in another window. Save again to replace it."
        )
    added = stored.reads.add([read])
    queue.answers[form.case_id] = read
    return {"next": queue.next_after(form.case_id), "versions": len(versions) + added}


def keep_draft(visit: Visit, fields: Mapping[str, Any]) -> None:
    """Keep what is on the screen against a reload. It counts for nothing until it is saved."""
    form = _form(visit, fields)
    stored, _ = _own(visit, form.cohort, form.round, form.case_id)
    if not stored.closed:
        stored.reads.keep_draft(visit.account.name, form.case_id, form.model_dump())


def as_shown(read: Read) -> dict[str, Any]:
    return read.answer.model_dump() | {"note": read.note, "time": read.time}


def _onsets(sheet: Mapping[str, Any], last_hour: int) -> range:
    """An onset before anything on the chart would be a slip of the keys."""
    return range(min(sheet["span"][0], 0), onset_range(last_hour).stop)


def _changes(stored: StoredRound, draft: Mapping[str, Any], versions: Sequence[Read]) -> bool:
    """A draft counts only if it differs from the last answer, and could still be saved."""
    saved = as_shown(versions[-1]) if versions else {"note": ""}
    differs = any(draft[x] != saved.get(x) for x in (*Answer.model_fields, "note"))
    return differs and not stored.closed


def _unsaved(stored: StoredRound, name: str) -> frozenset[str]:
    return frozenset(
        case
        for case, draft in stored.reads.drafts(name).items()
        if _changes(stored, draft, stored.reads.versions(notes=True, reader=name, case_id=case))
    )


def _form(visit: Visit, fields: Mapping[str, Any]) -> Form:
    try:
        form = Form.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{' '.join(map(str, fault['loc']))}: {fault['msg']}.") from None
    if form.reader not in (None, visit.account.name):
        raise NotAllowed("Someone else has since signed in on this browser.")
    return form


def _seat(visit: Visit, stored: StoredRound) -> Seat:
    return "reader" if visit.account.name in stored.round.readers else "arbiter"


def _own(visit: Visit, cohort: str, round_name: str, case_id: str) -> tuple[StoredRound, Queue]:
    for stored in visit.seats:
        named = (stored.round.cohort, stored.round.name) == (cohort, round_name)
        seated = named and _seat(visit, stored) in visit.account.roles
        if seated and case_id in (queue := _queue(visit, stored)).cases:
            return stored, queue
    raise NotAllowed("That case is not one of yours, or no longer needs an arbiter.")


def _queue(visit: Visit, stored: StoredRound) -> Queue:
    name, seat, ids = visit.account.name, _seat(visit, stored), stored.cases.ids
    answers = {x.case_id: x for x in stored.reads.latest(reader=name)}
    if seat == "reader":
        cases = ids[stored.asked_of(name)].tolist()
    else:
        rulings = stored.rulings(stored.reads.latest()).items()
        cases = [x for x, own in rulings if x in answers or own.awaits_arbiter]
    return Queue(stored.round, seat, stored.closed, cases, answers)


def _dispute(stored: StoredRound, case_id: str) -> dict[str, Any]:
    """The readers' answers are in an order of their own, and have no names or times."""
    rules = stored.round
    reads = [x for x in stored.reads.latest(notes=True, case_id=case_id) if x.seat == "reader"]
    ruling = stored.rulings(reads)[case_id]
    why = "No answer has a majority of the readers."
    if ruling.unsettled == ONSETS_APART:
        why = f"The readers' onsets are over {rules.onset_within} hours apart."
    if len(reads) < stored.cases.seats.shape[1]:
        why = "A reader has left the round, and the others did not settle this case."
    if not ruling.disputed:
        why = "The readers have since settled this case, and their answer stands."
    reads.sort(key=lambda x: (x.answer.call, x.answer.onset_hour or 0, x.note))
    shown = [
        as_shown(x) | {"time": None, "simulated": x.reader.startswith(SIMULATED)} for x in reads
    ]
    return {"why": why, "reads": shown}
