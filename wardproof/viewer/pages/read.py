"""One case at a time, for readers and arbiters."""

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.reports.formatting import count_of
from wardproof.viewer import widgets
from wardproof.viewer.pages.registry import round_pages_for
from wardproof.viewer.services import reading
from wardproof.viewer.services.auth import UserContext


def draw(user: UserContext) -> None:
    """Draw the page Read: the case that is in the address, or else the next unanswered one."""
    queues = reading.queues(user)
    queue = current_queue(queues)
    if not queue:
        widgets.show("none", b.heading("Nothing to read"), b.paragraph("You are in no round yet."))
        return
    case = st.query_params.get("case") or (None if queue.closed else queue.next_after(None))
    if not case:
        _draw_finished(queue)
        return
    address = (queue.round.cohort, queue.round.name, case)
    screen = widgets.load_once(address, lambda: reading.open_case(user, *address, queues))
    widgets.screen(round_pages_for(queue.round.task).screen, screen)


def current_queue(queues: list[reading.Queue]) -> reading.Queue | None:
    """Return the round in the address, or else the oldest with work left, or else the newest."""
    address = (st.query_params.get("cohort"), st.query_params.get("round"))
    for queue in queues:
        if (queue.round.cohort, queue.round.name) == address:
            return queue
    for queue in queues:
        if not queue.closed and len(queue.answers) < len(queue.cases):
            return queue
    return queues[-1] if queues else None


def _draw_finished(queue: reading.Queue) -> None:
    name = queue.round.name
    answered = count_of(len(queue.answers), "case")
    text = f"You have answered {answered} in round {name}. "
    if queue.closed:
        title = f"Round {name} is closed"
        text = f"You answered {answered}. It takes no more answers."
    elif queue.role == "arbiter":
        title = "No case is waiting for you"
        text += "A case comes to you once its readers have all answered and not settled it."
    else:
        title = "All done. Thank you."
        text += "Until it closes, you can revise any of them."
    widgets.show("finished", b.heading(title), b.paragraph(text))
    if queue.unsaved and not queue.closed:
        widgets.notice(
            f"In {count_of(len(queue.unsaved), 'case')} you made a change and did not save it."
        )
    if st.button("See your answers"):
        widgets.go("answers", cohort=queue.round.cohort, round=name)
