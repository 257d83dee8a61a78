"""One of a report's lists of cases, whatever its task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.viewer import widgets

_EACH = 100


@dataclass(frozen=True)
class Listing:
    """`entries` is keyed by what opens each. Only those on the page are made into `cells`."""

    about: str
    header: Sequence[str]
    text_columns: int
    entries: dict[str, Any]
    cells: Callable[[Any], Sequence[str]]

    def draw(self, key: str) -> str | None:
        """Return the entry that was clicked, if one was."""
        with st.container(horizontal=True, vertical_alignment="center"):
            widgets.show("size", b.paragraph(self.about))
            items = widgets.paged(key, list(self.entries), _EACH)
        rows = (self.cells(self.entries[x]) for x in items)
        table = widgets.choosable(self.header, rows, items, left=self.text_columns)
        return widgets.show("cases", table) if items else None


def label_words(onset_hour: int | None) -> str:
    return "never septic" if onset_hour is None else f"onset at hour {onset_hour}"
