"""Label every stay of a cohort under a definition, and keep the evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from math import ceil

import numpy as np

from wardproof.annotation.sepsis import funnel, sofa
from wardproof.annotation.sepsis.adult_sepsis_event import PARENTERAL, AdultSepsisEvent
from wardproof.annotation.sepsis.chart import Chart, Evidence, charts
from wardproof.annotation.sepsis.definitions import Definition
from wardproof.annotation.sepsis.plausibility import doubts_about
from wardproof.annotation.sepsis.sepsis3 import Sepsis3
from wardproof.schemas.base import Floats, Texts
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.events import DAY, HOUR, Events, Flag, Rows, flagged
from wardproof.schemas.ehr.funnel import Funnel, LabelWarning
from wardproof.schemas.ehr.labels import LABEL_LEAD, Labels
from wardproof.schemas.ehr.stays import Timeline

_FEWEST_TO_JUDGE = 10
_SUPPORT = {
    "vasopressors": [{c.VASOPRESSOR}],
    "ventilation": [{c.VENTILATION}, {"VentilatorMode"}, {"OxygenDevice"}],
}
_ANY_SOFA = sofa.INPUTS | {"vasopressors": _SUPPORT["vasopressors"]}
_ASE_INPUTS = _SUPPORT | {
    "creatinine": [{"Creatinine"}, {"eGFR"}],
    "bilirubin": [{"Bilirubin_total"}],
    "platelets": [{"Platelets"}],
    "lactate": [{"Lactate"}],
}
_MEASURED = ("HR", "MAP", "SBP", "Resp", "Temp", "O2Sat", "Creatinine", "Platelets", "Lactate")


@dataclass(frozen=True)
class Derived:
    """`evidence` has a row for each stay, with times as hours from ICU admission."""

    labels: Labels
    evidence: dict[str, Rows]
    why_not_septic: Texts
    funnel: Funnel
    doubts: list[LabelWarning]


def cannot_apply(events: Events, definition: Definition, *, withheld: bool = False) -> str | None:
    """Return what a cohort lacks, without which every stay would be called never septic.

    `withheld` says that its export named antimicrobials that were not given. It then lacks none.
    """
    rule, infection = definition.rule, definition.rule.infection.fitted(events)
    drugs, cultures = (
        infection.drugs_among(events, events.of(c.ANTIMICROBIAL)),
        events.of(c.CULTURE),
    )
    counts_days = isinstance(rule, AdultSepsisEvent)
    routes = PARENTERAL if counts_days else infection.routes
    treated = c.ANTIMICROBIAL in events.concepts
    if not (treated or withheld):
        return "it has no antimicrobials"
    if treated and not events.among(drugs, "route", *routes).any():
        return f"none of its antibiotics is known to be {routes[0]}"
    if treated and (counts_days or infection.course) and flagged(drugs, Flag.NO_END).mean() > 0.5:
        return "most of its orders have no end, so no course can be told"
    if not events.among(cultures, "detail", *infection.cultures).any():
        return f"it has no {'blood ' * (infection.cultures == ('blood',))}cultures"
    if all(_absent(events, _ASE_INPUTS if counts_days else _ANY_SOFA).values()):
        return "it has nothing from which to tell organ dysfunction"
    if isinstance(rule, Sepsis3) and rule.hours == "clock" and "HR" not in events.concepts:
        return "it has no heart rates, by which this definition counts hours"
    return None


def gaps(events: Events, definition: Definition) -> list[str]:
    """Return what the definition would use, and no stay of the cohort has."""
    rule = definition.rule
    counts_days = isinstance(rule, AdultSepsisEvent)
    absent = _absent(events, _ASE_INPUTS if counts_days else sofa.INPUTS | _SUPPORT)
    drugs = events.of(c.ANTIMICROBIAL)
    if len(np.unique(drugs["stay"])) >= _FEWEST_TO_JUDGE and (counts_days or rule.infection.course):
        later = drugs["ended"] > events.admissions["length"][drugs["stay"]]
        absent["antimicrobials after the ICU"] = not later.any()
    return [name for name, lacking in absent.items() if lacking]


def _absent(events: Events, inputs: Mapping[str, list[set[str]]]) -> dict[str, bool]:
    return {x: not any(own <= events.concepts for own in sets) for x, sets in inputs.items()}


def derive(events: Events, definition: Definition) -> Derived:
    found, reasons, progress = [], [], []
    rule = replace(definition.rule, infection=definition.rule.infection.fitted(events))
    definition = replace(definition, rule=rule)
    for chart in charts(events):
        evidence = rule.evidence(chart)
        progress.append(funnel.progress_of(chart, definition, has_sepsis=bool(evidence)))
        last = min(ceil(chart.lived / HOUR), definition.last_hour or np.inf)
        if evidence and ceil(evidence.onset / HOUR) - LABEL_LEAD > last:
            evidence = None  # it labels no hour of this stay
        found.append(evidence)
        reasons.append(_excluded(chart, definition, evidence))
    columns = {}
    for field in (x for x in fields(Evidence) if x.name != "timed"):
        blank = "" if field.type is str else np.nan
        column = np.array([getattr(x, field.name) if x else blank for x in found], field.type)
        if field.name in ("onset", "suspicion") or field.name.endswith("_time"):
            columns[field.name.removesuffix("_time") + "_at"] = column / HOUR
        else:
            columns[field.name] = column
    onsets = np.ceil(columns["onset_at"]) + 0.0
    known = np.array([bool(x and x.timed) for x in found])
    labels = Labels(onsets, known, np.array(reasons), definition.last_hour)
    return Derived(
        labels,
        columns,
        funnel.why_not_septic(progress, labels, definition),
        funnel.funnel_of(progress, labels, definition),
        doubts_about(progress, definition),
    )


def ended_at_death(labels: Labels, events: Events, timeline: Timeline) -> Labels:
    """Return labels that score no hour after a death, if the cohort was stored with any."""
    last = np.maximum(np.ceil(events.lived / HOUR), 1)
    outlasts = timeline.last_hours > last
    if not outlasts.any():
        return labels
    return replace(labels, death_hours=np.where(outlasts, last, np.nan))


def hourly_sofa(events: Events, definition: Definition) -> dict[str, Rows]:
    """Return a row for each stay and hour. `stay` is a place in the cohort."""
    scores = [definition.rule.hourly_sofa(chart) for chart in charts(events)]
    parts = np.concatenate([x.parts.astype(np.int8) for x in scores])
    return {
        "stay": np.repeat(np.arange(len(scores)), [len(x.hours) for x in scores]),
        "hour": np.concatenate([x.hours for x in scores]),
        "ends_at": np.concatenate([x.ends for x in scores]) / HOUR,
        **dict(zip(sofa.PARTS, parts.T, strict=True)),
        "sofa": parts.sum(axis=1),
    }


def first_action(events: Events) -> Floats:
    """Return when clinicians first acted on infection, in hours; infinity if they never did.

    That is the first antimicrobial or culture from a day before ICU admission. Drugs for the eye,
    ear or skin, screening swabs and serology are routine, and do not count.
    """
    drugs, cultures = events.of(c.ANTIMICROBIAL), events.of(c.CULTURE)
    first = np.full(len(events.admissions), np.inf)
    for rows in (
        drugs[~events.among(drugs, "route", c.SURFACE)],
        cultures[~events.among(cultures, "detail", "screening", "serology")],
    ):
        recent = rows[rows["ended"] >= -DAY]
        np.minimum.at(first, recent["stay"], recent["occurred"] / HOUR)
    return first


def _excluded(chart: Chart, definition: Definition, evidence: Evidence | None) -> str:
    rule = definition.rule
    if definition.shortest_stay and chart.lived < definition.shortest_stay * HOUR:
        return f"under {definition.shortest_stay:g} hours in the ICU"
    if definition.youngest and chart.admission["age"] < definition.youngest:
        return f"under {definition.youngest:g} years old"
    if not evidence and not any(len(chart.of(name)) for name in _MEASURED):
        return "no vital signs or laboratory results"
    by_heart_rate = isinstance(rule, Sepsis3) and rule.hours == "clock"
    if by_heart_rate and not chart.verbatim.first_and_last_heart_rate:
        return "no heart rate to count hours from"
    if definition.earliest_onset and evidence and evidence.onset < definition.earliest_onset * HOUR:
        return f"onset before {definition.earliest_onset:g} hours in the ICU"
    return ""
