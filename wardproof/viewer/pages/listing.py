"""One of a report's lists of cases, whatever its task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.viewer import widgets

_ROWS_PER_PAGE = 100
EntryT = TypeVar("EntryT")


@dataclass(frozen=True)
class Listing(Generic[EntryT]):
    """A table whose rows open cases.

    `entries` is keyed by what opens each. Only those on the current page are made into `cells`.
    """

    about: str
    header: Sequence[str]
    text_columns: int
    entries: dict[str, EntryT]
    cells: Callable[[EntryT], Sequence[str]]

    def draw(self, widget_key: str) -> str | None:
        """Draw a page of the table, and return the key of the entry that was clicked, if any."""
        with st.container(horizontal=True, vertical_alignment="center"):
            widgets.show("size", b.paragraph(self.about))
            keys = widgets.paged(widget_key, list(self.entries), _ROWS_PER_PAGE)
        rows = (self.cells(self.entries[key]) for key in keys)
        table = widgets.clickable_table(self.header, rows, keys, text_columns=self.text_columns)
        return widgets.show("cases", table) if keys else None
