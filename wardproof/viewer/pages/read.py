"""One case at a time, for readers and arbiters."""

from itertools import chain

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.reports.formatting import counted
from wardproof.viewer import widgets
from wardproof.viewer.pages.round_registry import ROUND_PAGES
from wardproof.viewer.services import reading
from wardproof.viewer.services.auth import UserContext


def draw(visit: UserContext) -> None:
    if not (queue := current(queues := reading.queues(visit))):
        widgets.show("none", b.heading("Nothing to read"), b.paragraph("You are in no round yet."))
        return
    cohort, name = queue.round.cohort, queue.round.name
    case = st.query_params.get("case") or (None if queue.closed else queue.next_after(None))
    if not case:
        _finished(queue)
        return
    shown = widgets.opened(
        (cohort, name, case), lambda: reading.open_case(visit, cohort, name, case, queues)
    )
    widgets.screen(ROUND_PAGES[queue.round.task].screen, shown)


def current(queues: list[reading.Queue]) -> reading.Queue | None:
    """Return the round in the address, or else the oldest with work left, or else the newest."""
    asked = st.query_params.get("cohort"), st.query_params.get("round")
    named = [x for x in queues if (x.round.cohort, x.round.name) == asked]
    waiting = (x for x in queues if not x.closed and len(x.answers) < len(x.cases))
    return next(chain(named, waiting, reversed(queues)), None)


def _finished(queue: reading.Queue) -> None:
    name, done = queue.round.name, counted(len(queue.answers), "case")
    title, text = "All done. Thank you.", f"You have answered {done} in round {name}. "
    if queue.closed:
        title, text = f"Round {name} is closed", f"You answered {done}. It takes no more answers."
    elif queue.seat == "arbiter":
        title = "No case is waiting for you"
        text += "A case comes to you once its readers have all answered and not settled it."
    else:
        text += "Until it closes, you can revise any of them."
    widgets.show("finished", b.heading(title), b.paragraph(text))
    if queue.unsaved and not queue.closed:
        widgets.notice(
            f"In {counted(len(queue.unsaved), 'case')} you made a change and did not save it."
        )
    if st.button("See your answers"):
        widgets.go("answers", cohort=queue.round.cohort, round=name)
