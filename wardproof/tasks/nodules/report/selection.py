"""The flow from radiology reports to drawn studies."""

from wardproof.reports.blocks import FlowStep
from wardproof.schemas.ct.selection import Count, Selection


def flow_steps(selection: Selection) -> list[FlowStep]:
    """Return the steps for `blocks.flow`. Nothing leaves the last, so that more can follow."""
    criteria = selection.criteria
    flow = selection.flow

    kind = "Synthetic radiology reports" if selection.synthetic else "Radiology reports"
    excluded = [f"Excluded, {label}: {_count(flow.excluded[label])}" for label in criteria.exclude]
    if criteria.include:
        lacking = "Not confirmed as" if criteria.confirmed_only else "Not labelled"
        excluded.append(f"{lacking} {' or '.join(criteria.include)}: {_count(flow.not_included)}")

    eligible = [f"Eligible studies: {_count(flow.eligible)}", f"Patients: {flow.patients:,}"]
    if flow.without_patient:
        eligible.append(
            f"Studies with no patient id, each taken as a patient: {flow.without_patient:,}"
        )
    pool = flow.eligible.studies
    passed_over = []
    if criteria.one_per_patient:
        passed_over.append(f"Further studies of a patient: {pool - flow.patients:,}")
        pool = flow.patients
    passed_over.append(f"Not drawn: {pool - flow.drawn.studies:,}")

    drawn = [f"Studies drawn with seed {criteria.seed}: {_count(flow.drawn)}"]
    if flow.drawn.studies < criteria.size:
        drawn.append(f"That is all there are; {criteria.size:,} were asked for")

    before_drawing = [
        ([f"{kind}: {flow.reports:,}"], excluded or ["No label includes or excludes"]),
        (eligible, passed_over),
    ]
    missing = selection.without_images
    if missing is None:
        return [*before_drawing, (drawn, [])]
    return [
        *before_drawing,
        (drawn, [f"No images came: {missing:,}"]),
        ([f"Drawn studies with images: {flow.drawn.studies - missing:,}"], []),
    ]


def _count(count: Count) -> str:
    text = f"{count.studies:,}"
    if count.unreviewed:
        text += f" ({count.unreviewed:,} with only an unreviewed soft label)"
    return text
