"""A reader's or arbiter's work. Nothing here loads a label set, a run or a report."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from wardproof.annotation.consensus import ONSETS_APART
from wardproof.catalog.rounds import StoredRound
from wardproof.schemas.errors import InputError, NotAllowed
from wardproof.schemas.reads import MAX_NOTE, SIMULATED, Read, ReaderRole
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.read_form import FormFields
from wardproof.viewer.services.registry import READ_FORMS

_ADDRESS = ("cohort", "round", "case_id")


class SavedElsewhere(InputError):
    """The same person has answered this case in another window meanwhile."""


class Queue:
    """One person's cases in one round. Each part is looked up when it is first needed."""

    def __init__(self, visit: UserContext, stored: StoredRound) -> None:
        self.stored, self.round, self.closed = stored, stored.round, stored.closed
        self.name, self.desk = (
            visit.account.name,
            READ_FORMS[self.round.task](visit.shared, self.round),
        )
        self.seat: ReaderRole = "reader" if self.name in self.round.readers else "arbiter"

    @cached_property
    def cases(self) -> list[str]:
        """In reading order."""
        stored = self.stored
        if self.seat == "reader":
            return list(stored.cases.ids[stored.asked_of(self.name)].tolist())
        rulings = stored.rulings(stored.reads.latest()).items()
        return [x for x, own in rulings if x in self.answers or own.awaits_arbiter]

    @cached_property
    def answers(self) -> dict[str, Read[Any]]:
        """Their last, by case."""
        return {x.case_id: x for x in self.stored.reads.latest(reader=self.name)}

    @cached_property
    def unsaved(self) -> frozenset[str]:
        """The cases with a change that they left behind."""
        drafts = self.stored.reads.drafts(self.name).items()
        return frozenset(x for x, draft in drafts if self.changes(draft, self.versions(x)))

    def next_after(self, case_id: str | None) -> str | None:
        """Return the next case with no answer, going round to those that were skipped."""
        start = self.cases.index(case_id) + 1 if case_id in self.cases else 0
        ahead = (*self.cases[start:], *self.cases[:start])
        return next((x for x in ahead if x not in self.answers), None)

    def versions(self, case_id: str) -> list[Read[Any]]:
        return self.stored.reads.versions(notes=True, reader=self.name, case_id=case_id)

    def fields(self, read: Read[Any]) -> dict[str, Any]:
        return self.desk.fields(read.case_id, read.answer) | {"note": read.note}

    def changes(self, draft: Mapping[str, Any], versions: Sequence[Read[Any]]) -> bool:
        """A draft counts only if it differs from the last answer, and could still be saved."""
        unanswered = {x: draft[x] for x in (*_ADDRESS, "reader", "versions")}
        saved = unanswered | (self.fields(versions[-1]) if versions else {})
        form = self.desk.form
        return not self.closed and form.model_validate(draft) != form.model_validate(saved)


def queues(visit: UserContext) -> list[Queue]:
    return [x for stored in visit.seats if (x := Queue(visit, stored)).seat in visit.account.roles]


def open_case(
    visit: UserContext, cohort: str, round_name: str, case_id: str, among: Sequence[Queue] = ()
) -> dict[str, Any]:
    """Log that a case was opened, and return all that its screen shows.

    `among` is what `queues` gave for this visit, if it has been asked already.
    """
    queue = _own(among or queues(visit), cohort, round_name, case_id)
    visit.session.workspace.audit.append("case.open", cohort=cohort, round=round_name, case=case_id)
    versions, place = queue.versions(case_id), queue.cases.index(case_id)
    draft = queue.stored.reads.drafts(queue.name).get(case_id)
    return queue.desk.screen(case_id) | {
        "reader": queue.name,
        "cohort": cohort,
        "round": round_name,
        "case_id": case_id,
        "closed": queue.closed,
        "number": place + 1,
        "cases": len(queue.cases),
        "answered": len(queue.answers),
        "previous": queue.cases[place - 1] if place else None,
        "following": queue.cases[place + 1] if place + 1 < len(queue.cases) else None,
        "instruction": queue.round.instruction,
        "longest_note": MAX_NOTE,
        "versions": [queue.fields(x) | {"time": x.time} for x in versions],
        "draft": draft if draft and queue.changes(draft, versions) else None,
        "dispute": _dispute(queue.stored, case_id) if queue.seat == "arbiter" else None,
    }


def save_answer(visit: UserContext, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Once the answer is on disk, return the `next` case to read and this one's `versions`."""
    queue, form = _filled(visit, fields)
    versions = queue.versions(form.case_id)
    read = Read(
        case_id=form.case_id,
        reader=queue.name,
        seat=queue.seat,
        answer=queue.desk.answer(form, versions[-1].answer if versions else None),
        note=form.note.strip(),
    )
    stale = versions and form.versions not in (None, len(versions))
    if stale and (versions[-1].answer, versions[-1].note) != (read.answer, read.note):
        raise SavedElsewhere(
            "You saved another answer in another window. Save again to replace it."
        )
    added = queue.stored.reads.add([read])
    queue.answers[form.case_id] = read
    return {"next": queue.next_after(form.case_id), "versions": len(versions) + added}


def keep_draft(visit: UserContext, fields: Mapping[str, Any]) -> None:
    """Keep what is on the screen against a reload. It counts for nothing until it is saved."""
    queue, form = _filled(visit, fields)
    if not queue.closed:
        queue.stored.reads.keep_draft(queue.name, form.case_id, form.model_dump())


def as_shown(read: Read) -> dict[str, Any]:
    return read.answer.model_dump() | {"note": read.note, "time": read.time}


def _filled(visit: UserContext, fields: Mapping[str, Any]) -> tuple[Queue, FormFields]:
    """The round that a form names says which task's fields it has."""
    if fields.get("reader") not in (None, visit.account.name):
        raise NotAllowed("Someone else has since signed in on this browser.")
    try:
        address = FormFields.model_validate({x: fields[x] for x in _ADDRESS if x in fields})
        queue = _own(queues(visit), address.cohort, address.round, address.case_id)
        return queue, queue.desk.form.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{' '.join(map(str, fault['loc']))}: {fault['msg']}.") from None


def _own(among: Sequence[Queue], cohort: str, round_name: str, case_id: str) -> Queue:
    for queue in among:
        if (queue.round.cohort, queue.round.name) == (
            cohort,
            round_name,
        ) and case_id in queue.cases:
            return queue
    raise NotAllowed("That case is not one of yours, or no longer needs an arbiter.")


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
