"""The parts that pages are made of.

Streamlit reads labels, `st.write` and `st.error` as Markdown, images and all. So any text that a
user or a vendor could have chosen goes through here, where it stays text.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.reports.blocks import Block, Cell
from wardproof.reports.missing_intervals import with_notes
from wardproof.schemas.errors import WardproofError

T = TypeVar("T")
OPENED = "opened"
_LARGEST_FILE = 200_000  # as a list of numbers, it still fits in one of the page's messages
_WEB = Path(__file__).with_name("web")
_STAY, _SCAN = ["rows", "flowsheet"], ["volume", "overlays", "scan"]
# Each component's files, after common.js and common.css. Any other has those of its own name.
_PARTS = {
    "reading": [*_STAY, "calls", "screen", "form", "reading"],
    "review": [*_STAY, "calls", "screen", "scored", "review"],
    "decisions": [*_STAY, "screen", "scored", "decisions"],
    "matches": [*_SCAN, "screen", "matches"],
    "marking": [*_SCAN, "screen", "form", "axes", "calipers", "questions", "marking"],
}


@cache
def _registered(name: str) -> Any:
    def joined(suffix: str) -> str:
        files = (_WEB / f"{part}{suffix}" for part in ("common", *_PARTS.get(name, [name])))
        return "\n".join(x.read_text("utf-8") for x in files if x.exists())

    return st.components.v2.component(name, js=joined(".js"), css=joined(".css"))


def component(name: str, data: Any, key: str | None = None) -> Any:
    """Draw one of `web/`'s components, and return what was chosen in it, if anything was."""
    return _registered(name)(data=data, key=key or name, on_chosen_change=lambda: None).chosen


def screen(name: str, case: dict[str, Any]) -> None:
    """Draw a case. The case that is chosen in it goes into the address, before the next run."""

    def move() -> None:
        st.query_params.update(st.session_state[name].chosen)
        st.session_state.pop(OPENED, None)

    chosen = _registered(name)(data=case, key=name, on_chosen_change=move).chosen
    if chosen and any(st.query_params.get(x, "") != y for x, y in chosen.items()):
        move()  # the server has been restarted, and knew of no callback
        st.rerun()


def show(key: str, *blocks: Block) -> Any:
    """Draw blocks as the PDF has them. Return the `choices` entry of any row that was clicked."""
    return component("blocks", with_notes(blocks), key)


def notice(text: str, key: str = "notice", *, good: bool = False) -> None:
    show(key, b.notice([text]) | {"good": good})


@contextmanager
def faults_shown(key: str = "fault") -> Iterator[None]:
    """Show an error that its user can mend, and go on with the page."""
    try:
        yield
    except WardproofError as error:
        notice(str(error), key)


def choosable(
    header: Sequence[str], rows: Iterable[Sequence[Cell]], choices: Sequence[Any], left: int
) -> Block:
    return b.table(header, rows, text_columns=left) | {"choices": list(choices)}


def uploaded(key: str, label: str, accept: str) -> bytes:
    """Ask for a small file, and return its bytes: none until one is chosen."""
    if chosen := component(
        "upload", {"label": label, "accept": accept, "most_bytes": _LARGEST_FILE}, key
    ):
        st.session_state[f"{key}_held"] = str(chosen["name"]), bytes(chosen["bytes"])
    name, content = st.session_state.get(f"{key}_held", ("No file is chosen yet.", b""))
    show(f"{key}_name", b.note(name))
    return bytes(content)


def opened(what: object, load: Callable[[], T]) -> T:
    """Load something once for as long as it stays on the screen, so that it is logged once."""
    if st.session_state.get(OPENED, (None,))[0] != what:
        st.session_state[OPENED] = what, load()
    found: T = st.session_state[OPENED][1]
    return found


def go(page: str, **query: str) -> None:
    st.switch_page(st.session_state["pages"][page], query_params=query)


def in_address(name: str, chosen: str) -> dict[str, Any]:
    """Return the arguments that make a widget follow the address, and write its choice there."""
    key = f"{name}_after_{chosen}"
    return {"key": key, "on_change": lambda: st.query_params.update({name: st.session_state[key]})}


def paged(key: str, items: Sequence[T], each: int) -> Sequence[T]:
    """Return one page of a long list, with a way to turn to the others."""
    if len(items) <= each:
        return items
    starts = range(0, len(items), each)
    start = st.selectbox(
        "Rows",
        starts,
        format_func=lambda x: f"{x + 1:,} to {min(x + each, len(items)):,} of {len(items):,}",
        key=key,
        width=220,
        label_visibility="collapsed",
    )
    return items[start : start + each]


def when(time: str) -> str:
    return time[:16].replace("T", " ") + " UTC"
