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
_MAX_FILE_BYTES = 200_000  # as a list of numbers, it still fits in one of the page's messages
_WEB = Path(__file__).with_name("web")
_STAY = ["rows", "flowsheet"]
_SCAN = ["volume", "overlays", "scan"]
# Each component's files, after common.js and common.css. Any other has those of its own name.
_SOURCES = {
    "reading": [*_STAY, "calls", "screen", "form", "reading"],
    "review": [*_STAY, "calls", "screen", "scored", "review"],
    "decisions": [*_STAY, "screen", "scored", "decisions"],
    "matches": [*_SCAN, "screen", "matches"],
    "marking": [*_SCAN, "screen", "form", "axes", "calipers", "questions", "marking"],
}


@cache
def _registered(name: str) -> Any:
    """Join a component's files, and register it with Streamlit."""

    def joined(suffix: str) -> str:
        files = (_WEB / f"{stem}{suffix}" for stem in ("common", *_SOURCES.get(name, [name])))
        return "\n".join(file.read_text("utf-8") for file in files if file.exists())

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
    if chosen and any(st.query_params.get(key, "") != value for key, value in chosen.items()):
        move()  # the server has been restarted, and knew of no callback
        st.rerun()


def show(key: str, *blocks: Block) -> Any:
    """Draw blocks as the PDF has them. Return the `choices` entry of any row that was clicked."""
    return component("blocks", with_notes(blocks), key)


def notice(text: str, key: str = "notice", *, good: bool = False) -> None:
    """Draw a boxed message: a warning, unless it is `good` news."""
    show(key, b.notice([text]) | {"good": good})


@contextmanager
def faults_shown(key: str = "fault") -> Iterator[None]:
    """Show an error that its user can mend, and go on with the page."""
    try:
        yield
    except WardproofError as error:
        notice(str(error), key)


def clickable_table(
    header: Sequence[str], rows: Iterable[Sequence[Cell]], choices: Sequence[Any], text_columns: int
) -> Block:
    """Return a table for `show`, which then returns the `choices` entry of a clicked row."""
    return b.table(header, rows, text_columns=text_columns) | {"choices": list(choices)}


def ask_for_file(key: str, label: str, accept: str) -> bytes:
    """Ask for a small file, and return its bytes: none until one is chosen."""
    options = {"label": label, "accept": accept, "most_bytes": _MAX_FILE_BYTES}
    if chosen := component("upload", options, key):
        st.session_state[f"{key}_file"] = str(chosen["name"]), bytes(chosen["bytes"])
    name, content = st.session_state.get(f"{key}_file", ("No file is chosen yet.", b""))
    show(f"{key}_name", b.note(name))
    return bytes(content)


def load_once(key: object, load: Callable[[], T]) -> T:
    """Load something once for as long as it stays on the screen, so that it is logged once."""
    if st.session_state.get(OPENED, (None,))[0] != key:
        st.session_state[OPENED] = key, load()
    loaded: T = st.session_state[OPENED][1]
    return loaded


def go(page: str, **query: str) -> None:
    """Leave this page for another, with `query` in the address. It does not return."""
    st.switch_page(st.session_state["pages"][page], query_params=query)


def in_address(name: str, chosen: str) -> dict[str, Any]:
    """Return the arguments that make a widget follow the address, and write its choice there."""
    key = f"{name}_after_{chosen}"
    return {"key": key, "on_change": lambda: st.query_params.update({name: st.session_state[key]})}


def choice_in_address(name: str, options: Sequence[str]) -> str:
    """Return the option that the address gives under this name, or else the first."""
    wanted = st.query_params.get(name, "")
    return wanted if wanted in options else options[0]


def paged(key: str, items: Sequence[T], page_size: int) -> Sequence[T]:
    """Return one page of a long list, with a way to turn to the others."""
    if len(items) <= page_size:
        return items

    def title(first: int) -> str:
        return f"{first + 1:,} to {min(first + page_size, len(items)):,} of {len(items):,}"

    start = st.selectbox(
        "Rows",
        range(0, len(items), page_size),
        format_func=title,
        key=key,
        width=220,
        label_visibility="collapsed",
    )
    return items[start : start + page_size]


def format_time(time: str) -> str:
    """Return a stored time, which is ISO 8601 in UTC, to the minute."""
    return time[:16].replace("T", " ") + " UTC"
