"""A reader's or arbiter's work. Nothing here loads a label set, a run or a report."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from wardproof.annotation.consensus import ONSETS_APART
from wardproof.catalog.rounds import StoredRound
from wardproof.schemas.errors import InputError, NotAllowed
from wardproof.schemas.reads import MAX_NOTE, SIMULATED, Read
from wardproof.viewer.services.assignments import Assignment, assignments
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.read_form import AnyReadForm, FormFields, read_as_json
from wardproof.viewer.services.registry import services_for

_ADDRESS = ("cohort", "round", "case_id")


class SavedElsewhere(InputError):
    """The same person has answered this case in another window meanwhile."""


class Queue(Assignment):
    """An assignment together with its task's form, which can compare drafts with answers."""

    def __init__(self, user: UserContext, stored: StoredRound) -> None:
        super().__init__(user, stored)
        self._server_session = user.server_session

    @cached_property
    def form(self) -> AnyReadForm:
        return services_for(self.round.task).read_form(self._server_session, self.round)

    @cached_property
    def unsaved(self) -> frozenset[str]:
        """The cases in which they left a change behind."""
        return frozenset(
            case_id
            for case_id, draft in self.stored.reads.drafts(self.reader).items()
            if self.is_unsaved_change(draft, self.versions(case_id))
        )

    def fields_of(self, read: Read[Any]) -> dict[str, Any]:
        """Return a saved answer as the form holds it."""
        return self.form.to_fields(read.case_id, read.answer) | {"note": read.note}

    def is_unsaved_change(self, draft: Mapping[str, Any], versions: Sequence[Read[Any]]) -> bool:
        """Return whether a draft differs from the last answer, and could still be saved."""
        unanswered = {key: draft[key] for key in (*_ADDRESS, "reader", "versions")}
        saved = unanswered | (self.fields_of(versions[-1]) if versions else {})
        parse = self.form.fields.model_validate
        return not self.closed and parse(draft) != parse(saved)


def queues(user: UserContext) -> list[Queue]:
    """Return the user's queue in each of their rounds, oldest first."""
    return [Queue(user, assignment.stored) for assignment in assignments(user)]


def open_case(
    user: UserContext, cohort: str, round_name: str, case_id: str, among: Sequence[Queue] = ()
) -> dict[str, Any]:
    """Log that a case was opened, and return all that its screen shows.

    `among` is what `queues` gave during this request, if it has been called already.
    """
    queue = _queue_with_case(among or queues(user), cohort, round_name, case_id)
    user.session.workspace.audit.append("case.open", cohort=cohort, round=round_name, case=case_id)
    versions = queue.versions(case_id)
    index = queue.cases.index(case_id)
    draft = queue.stored.reads.drafts(queue.reader).get(case_id)
    return queue.form.screen(case_id) | {
        "reader": queue.reader,
        "cohort": cohort,
        "round": round_name,
        "case_id": case_id,
        "closed": queue.closed,
        "number": index + 1,
        "cases": len(queue.cases),
        "answered": len(queue.answers),
        "previous": queue.cases[index - 1] if index else None,
        "following": queue.cases[index + 1] if index + 1 < len(queue.cases) else None,
        "instruction": queue.round.instruction,
        "longest_note": MAX_NOTE,
        "versions": [queue.fields_of(read) | {"time": read.time} for read in versions],
        "draft": draft if draft and queue.is_unsaved_change(draft, versions) else None,
        "dispute": _dispute(queue.stored, case_id) if queue.role == "arbiter" else None,
    }


def save_answer(user: UserContext, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Write an answer to disk, then return the `next` case to read and this one's `versions`."""
    queue, form = _parse_form(user, fields)
    versions = queue.versions(form.case_id)
    read = Read(
        case_id=form.case_id,
        reader=queue.reader,
        seat=queue.role,
        answer=queue.form.to_answer(form, versions[-1].answer if versions else None),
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


def keep_draft(user: UserContext, fields: Mapping[str, Any]) -> None:
    """Keep what is on the screen against a reload. It counts for nothing until it is saved."""
    queue, form = _parse_form(user, fields)
    if not queue.closed:
        queue.stored.reads.keep_draft(queue.reader, form.case_id, form.model_dump())


def _parse_form(user: UserContext, fields: Mapping[str, Any]) -> tuple[Queue, FormFields]:
    """Validate a posted form. The round that it names says which task's fields it has."""
    if fields.get("reader") not in (None, user.account.name):
        raise NotAllowed("Someone else has since signed in on this browser.")
    try:
        address = FormFields.model_validate({key: fields[key] for key in _ADDRESS if key in fields})
        queue = _queue_with_case(queues(user), address.cohort, address.round, address.case_id)
        return queue, queue.form.fields.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{' '.join(map(str, fault['loc']))}: {fault['msg']}.") from None


def _queue_with_case(among: Sequence[Queue], cohort: str, round_name: str, case_id: str) -> Queue:
    for queue in among:
        is_the_round = queue.round.cohort == cohort and queue.round.name == round_name
        if is_the_round and case_id in queue.cases:
            return queue
    raise NotAllowed("That case is not one of yours, or no longer needs an arbiter.")


def _dispute(stored: StoredRound, case_id: str) -> dict[str, Any]:
    """Return why a case needs an arbiter, and what its readers answered.

    The answers have no names or times, and are sorted so that their order gives no one away.
    """
    latest = stored.reads.latest(notes=True, case_id=case_id)
    reads = [read for read in latest if read.seat == "reader"]
    consensus = stored.consensus_by_case(reads)[case_id]
    if not consensus.disputed:
        why = "The readers have since settled this case, and their answer stands."
    elif len(reads) < stored.cases.assignments.shape[1]:
        why = "A reader has left the round, and the others did not settle this case."
    elif consensus.unsettled == ONSETS_APART:
        why = f"The readers' onsets are over {stored.round.onset_within} hours apart."
    else:
        why = "No answer has a majority of the readers."
    reads.sort(key=lambda read: (read.answer.call, read.answer.onset_hour or 0, read.note))
    anonymous = [
        read_as_json(read) | {"time": None, "simulated": read.reader.startswith(SIMULATED)}
        for read in reads
    ]
    return {"why": why, "reads": anonymous}
