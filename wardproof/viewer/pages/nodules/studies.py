"""Label radiology reports, and draw studies by their labels."""

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.schemas.ct.selection import LARGEST_SEED, MOST_REPORTS, Criteria, Selection
from wardproof.tasks.nodules.report.selection import steps
from wardproof.viewer import widgets
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.nodules import studies

_LABEL, _DRAW, _DRAWN = "Label reports", "Draw a sample", "Selections"
_USUAL_SIZE = 100


def draw(visit: UserContext) -> None:
    if not (names := studies.set_names(visit)):
        widgets.notice("There are no radiology reports yet. Run `wardproof studies import`.")
        return
    name = asked if (asked := st.query_params.get("reports", "")) in names else names[0]
    views = [_LABEL, _DRAW, _DRAWN]
    view = asked if (asked := st.query_params.get("view", "")) in views else _LABEL
    with st.container(horizontal=True):
        st.selectbox(
            "Set of reports",
            names,
            names.index(name),
            width=230,
            label_visibility="collapsed",
            **widgets.in_address("reports", name),
        )
        st.segmented_control(
            "View",
            views,
            default=view,
            required=True,
            label_visibility="collapsed",
            **widgets.in_address("view", view),
        )
    if view == _LABEL:
        widgets.component("studies", {"account": visit.account.name, "name": name})
    elif view == _DRAW:
        _sample(visit, name)
    else:
        _selections(studies.drawn(visit, name))


def _sample(visit: UserContext, name: str) -> None:
    labels = [x["name"] for x in studies.overview(visit, name)["labels"]]
    left, right = st.columns([2, 3], gap="large")
    with left:
        criteria = _criteria(labels)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            called = st.text_input("Name of the selection", placeholder="such as nodules-2026")
            pressed = st.button("Draw", type="primary")
        with widgets.faults_shown("not_drawn"):
            if pressed:
                studies.draw(visit, name, called.strip(), criteria)
                widgets.go("studies", reports=name, view=_DRAWN, selection=called.strip())
    with right, widgets.faults_shown():
        title = b.heading("What this draw would give")
        widgets.show("preview", title, b.flow(steps(studies.preview(visit, name, criteria))))


def _criteria(labels: list[str]) -> Criteria:
    include = st.multiselect("Include reports with any of", labels, placeholder="Every report")
    exclude = st.multiselect("Exclude reports with any of", labels, placeholder="No label")
    with st.container(horizontal=True):
        size = st.number_input("How many studies", 1, MOST_REPORTS, _USUAL_SIZE, 10)
        seed = st.number_input("Seed", 0, LARGEST_SEED, 1)
    one_each = st.checkbox("One study for each patient", True)
    confirmed = st.checkbox("Include by confirmed labels only")
    counting = "includes no report, but still excludes" if confirmed else "counts as if confirmed"
    widgets.show("soft", b.note(f"A soft label that no one has reviewed {counting}."))
    return Criteria(
        include=tuple(include),
        exclude=tuple(exclude),
        size=size,
        seed=seed,
        one_per_patient=one_each,
        confirmed_only=confirmed,
    )


def _selections(drawn: list[Selection]) -> None:
    if not (by_name := {x.name: x for x in reversed(drawn)}):
        widgets.show("none", b.paragraph("Nothing has been drawn from these reports yet."))
        return
    names = list(by_name)
    name = asked if (asked := st.query_params.get("selection", "")) in names else names[0]
    left, right = st.columns([2, 3], gap="large")
    with left:
        st.selectbox("Selection", names, names.index(name), **widgets.in_address("selection", name))
        widgets.show(
            "next",
            b.paragraph("This draw is stored, and never changes. To ask the PACS for it:"),
            b.note(f"wardproof studies export {name} --out FILE"),
            b.paragraph("To make a cohort of the drawn studies alone:"),
            b.note(f"wardproof cohort import FOLDER --format dicom --selection {name} --name NAME"),
        )
    with right:
        widgets.show("drawn", b.heading(f"Selection {name}"), b.flow(steps(by_name[name])))
