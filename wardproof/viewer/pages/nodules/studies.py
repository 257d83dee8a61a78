"""Label radiology reports, and draw studies by their labels."""

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.schemas.ct.selection import LARGEST_SEED, MOST_REPORTS, Criteria, Selection
from wardproof.tasks.nodules.report.selection import flow_steps
from wardproof.viewer import widgets
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.nodules import studies

_LABEL = "Label reports"
_SAMPLE = "Draw a sample"
_SELECTIONS = "Selections"
_DEFAULT_SIZE = 100


def draw(user: UserContext) -> None:
    """Draw the page Studies."""
    names = studies.set_names(user)
    if not names:
        widgets.notice("There are no radiology reports yet. Run `wardproof studies import`.")
        return
    name = widgets.choice_in_address("reports", names)
    views = [_LABEL, _SAMPLE, _SELECTIONS]
    view = widgets.choice_in_address("view", views)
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
        widgets.component("studies", {"account": user.account.name, "name": name})
    elif view == _SAMPLE:
        _sample_view(user, name)
    else:
        _selections_view(studies.selections(user, name))


def _sample_view(user: UserContext, name: str) -> None:
    labels = [label["name"] for label in studies.overview(user, name)["labels"]]
    left, right = st.columns([2, 3], gap="large")
    with left:
        criteria = _ask_for_criteria(labels)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            typed = st.text_input("Name of the selection", placeholder="such as nodules-2026")
            pressed = st.button("Draw", type="primary")
        with widgets.faults_shown("not_drawn"):
            if pressed:
                studies.draw(user, name, typed.strip(), criteria)
                widgets.go("studies", reports=name, view=_SELECTIONS, selection=typed.strip())
    with right, widgets.faults_shown():
        title = b.heading("What this draw would give")
        widgets.show("preview", title, b.flow(flow_steps(studies.preview(user, name, criteria))))


def _ask_for_criteria(labels: list[str]) -> Criteria:
    include = st.multiselect("Include reports with any of", labels, placeholder="Every report")
    exclude = st.multiselect("Exclude reports with any of", labels, placeholder="No label")
    with st.container(horizontal=True):
        size = st.number_input("How many studies", 1, MOST_REPORTS, _DEFAULT_SIZE, 10)
        seed = st.number_input("Seed", 0, LARGEST_SEED, 1)
    one_per_patient = st.checkbox("One study for each patient", True)
    confirmed = st.checkbox("Include by confirmed labels only")
    effect = "includes no report, but still excludes" if confirmed else "counts as if confirmed"
    widgets.show("soft", b.note(f"A soft label that no one has reviewed {effect}."))
    return Criteria(
        include=tuple(include),
        exclude=tuple(exclude),
        size=size,
        seed=seed,
        one_per_patient=one_per_patient,
        confirmed_only=confirmed,
    )


def _selections_view(selections: list[Selection]) -> None:
    if not selections:
        widgets.show("none", b.paragraph("Nothing has been drawn from these reports yet."))
        return
    by_name = {selection.name: selection for selection in reversed(selections)}
    names = list(by_name)
    name = widgets.choice_in_address("selection", names)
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
        widgets.show("drawn", b.heading(f"Selection {name}"), b.flow(flow_steps(by_name[name])))
