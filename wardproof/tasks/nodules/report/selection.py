"""The flow from radiology reports to drawn studies."""

from wardproof.reports.blocks import FlowStep
from wardproof.schemas.ct.selection import Count, Selection


def steps(selection: Selection) -> list[FlowStep]:
    """Return the steps for `blocks.flow`. Nothing leaves the last, so that more can follow."""
    asked, flow = selection.criteria, selection.flow
    kind = "Synthetic radiology reports" if selection.synthetic else "Radiology reports"
    left = [f"Excluded, {x}: {_count(flow.excluded[x])}" for x in asked.exclude]
    if asked.include:
        lacking = "Not confirmed as" if asked.confirmed_only else "Not labelled"
        left.append(f"{lacking} {' or '.join(asked.include)}: {_count(flow.not_included)}")
    eligible = [f"Eligible studies: {_count(flow.eligible)}", f"Patients: {flow.patients:,}"]
    if flow.without_patient:
        eligible.append(
            f"Studies with no patient id, each taken as a patient: {flow.without_patient:,}"
        )
    pool, passed = flow.eligible.studies, []
    if asked.one_per_patient:
        passed.append(f"Further studies of a patient: {pool - flow.patients:,}")
        pool = flow.patients
    passed.append(f"Not drawn: {pool - flow.drawn.studies:,}")
    drawn = [f"Studies drawn with seed {asked.seed}: {_count(flow.drawn)}"]
    if flow.drawn.studies < asked.size:
        drawn.append(f"That is all there are; {asked.size:,} were asked for")
    found = [([f"{kind}: {flow.reports:,}"], left or ["No label includes or excludes"])]
    found.append((eligible, passed))
    if (missing := selection.without_images) is None:
        return [*found, (drawn, [])]
    return [
        *found,
        (drawn, [f"No images came: {missing:,}"]),
        ([f"Drawn studies with images: {flow.drawn.studies - missing:,}"], []),
    ]


def _count(count: Count) -> str:
    unsure = f" ({count.unreviewed:,} with only an unreviewed soft label)"
    return f"{count.studies:,}" + unsure * bool(count.unreviewed)
