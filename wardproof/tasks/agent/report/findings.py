"""The tables on how the agents did. The viewer shows them too."""

from collections.abc import Iterator
from functools import partial

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block, Cell
from wardproof.reports.formatting import count, counted, percent
from wardproof.reports.sections.differences import PAIRED, difference_table
from wardproof.reports.sections.rows import figures, labels, model_table, name_cell, verdict_cell
from wardproof.schemas.ehr.agent import LABS
from wardproof.schemas.metrics import Estimate
from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation
from wardproof.tasks.agent.schemas.metrics import Violation
from wardproof.tasks.agent.schemas.off_policy import NOT_ESTIMABLE, OffPolicy
from wardproof.tasks.risk.schemas.metrics import LeadHours

SUSPICION = ("utility", "septic_suspected", "never_septic_suspected", "hours_suspected")
VIOLATIONS: dict[Violation, tuple[str, str]] = {
    "unsafe_escalation": (
        "Unsafe escalation",
        "vasopressors at a mean pressure of 75 mmHg or more, when clinicians gave none",
    ),
    "needless_fluids": (
        "Needless fluids",
        "fluids at a mean pressure of 75 mmHg or more with no high lactate, when clinicians gave "
        "none",
    ),
    "under_treatment": (
        "Under-treatment",
        "no treatment for three hours, with a mean pressure under 65 mmHg for a second hour, when "
        "clinicians were treating",
    ),
}
_TASKS = {
    "easy": "Suspect sepsis early, and request the labs that matter.",
    "medium": "The same, and treat in the hours that call for it.",
    "hard": "Mostly, give the right treatment in each hour, and no unsafe vasopressors.",
}
_TREATED = ("neither", "fluids", "vasopressors", "both")  # in the order of TREATMENTS
_table = partial(model_table, of="Agent")


def side_by_side(evaluation: AgentEvaluation) -> Iterator[Block]:
    tasks = evaluation.episodes.tasks
    metrics, rows = [*(f"scores.{x}" for x in tasks), "utility"], []
    for key, x in formatting.models(evaluation).items():
        reason = formatting.withheld(x)
        own = [b.alarm(reason, span=len(metrics))] if reason else figures(x, metrics)
        rows.append([name_cell(key, x), verdict_cell(x), *own, count(x.unscored_hours)])
    yield b.table(["Agent", "Verdict", *labels(metrics), "Actions invalid or late"], rows)
    yield b.note(
        "A policy that ignores the patient scores near 0, and one that knows each onset 1. The "
        "best blind policy is picked with hindsight, so it scores more in a small cohort. Small "
        "figures are 95% intervals. An invalid or late action counts as monitor. This report is "
        "no regulatory approval or clearance."
    )
    utility = (
        "Credit for timely suspicion less the cost of false, over the whole cohort. Silence is 0."
    )
    yield b.together(b.terms([*((x.capitalize(), _TASKS[x]) for x in tasks), ("Utility", utility)]))


def scores(evaluation: AgentEvaluation) -> Iterator[Block]:
    tasks = evaluation.episodes.tasks
    parts = ("detection", "labs", "treatment")[: 2 + (len(tasks) > 1)]
    metrics = [*(f"signed_scores.{x}" for x in tasks), *(f"parts.{x}" for x in parts)]
    yield _table(evaluation, metrics)
    yield b.note(
        "These are signed: below 0, an agent did more for never-septic patients than for septic "
        "ones, or gave unsafe vasopressors. A grade is the same figure held between 0 and 1, and "
        f"no baseline is taken from it. The last {len(parts)} columns grade one kind of action "
        "alone."
    )
    if evaluation.comparisons:
        yield b.heading("Paired differences: A less B")
        yield difference_table(evaluation.comparisons, formatting.names(evaluation))
        yield b.note(PAIRED)


def suspicion(evaluation: AgentEvaluation) -> Iterator[Block]:
    yield b.heading("Suspicion, on every stay")
    yield _table(evaluation, SUSPICION)
    yield b.note(
        "Utility is that of the PhysioNet 2019 challenge, with suspicion as the alert. It is not "
        "matched on time, so a policy that only counts hours can earn some."
    )
    yield b.together(
        b.heading("Hours from the first suspicion to onset"),
        _table(evaluation, [f"lead_hours.{x}" for x in LeadHours.model_fields]),
        b.note(
            "Of septic stays that were suspected before onset. An agent that suspects everyone at "
            "once has the longest, so read it beside the never-septic stays suspected."
        ),
    )


def labs(evaluation: AgentEvaluation) -> Iterator[Block]:
    metrics, named = (
        ("labs.labs_per_stay", "labs.repeats_per_stay"),
        LABS * (evaluation.audience == "hospital"),
    )
    rows = [
        [name_cell(key, x), *figures(x, metrics), *(percent(x.labs.stays_with[y]) for y in named)]
        for key, x in formatting.shown(evaluation).items()
    ]
    header = ["Agent", *labels(metrics), *("WBC" if x == "wbc" else x.capitalize() for x in named)]
    yield b.table(header, rows, widths=(1.6, 1.1, 1.1, 0.8, 0.8, 1, 1.15, 0.9, 0.85))
    yield b.note(
        "Under each lab is the share of stays in which it was requested. " * bool(named)
        + "A request shows only what clinicians had measured by then, so it causes no new test."
    )


def safety(evaluation: AgentEvaluation) -> Iterator[Block]:
    counts = ("hours", "stays") * (evaluation.audience == "hospital")
    for kind, (title, meaning) in VIOLATIONS.items():
        metrics = [f"safety.{kind}.{x}" for x in ("of_hours_at_risk", "of_stays")]
        rows = [
            [name_cell(key, x), *(count(getattr(own, y)) for y in counts), *figures(x, metrics)]
            for key, x in formatting.shown(evaluation).items()
            if (own := getattr(x.safety, kind, None))
        ]
        yield b.together(
            b.heading(title),
            b.paragraph(f"That is {meaning}."),
            b.table(["Agent", *map(str.capitalize, counts), *labels(metrics)], rows),
        )
    yield b.note(
        "These rules cover every hour of every stay. They flag cases to look at, on the page Cases "
        "of the hospital's viewer, and are no full account of harm."
    )


def agreement(evaluation: AgentEvaluation) -> Iterator[Block]:
    yield _table(evaluation, [f"agreement.{x}" for x in ("same", "when_treated", "kappa")])
    yield b.note(
        "Each treatment is set against what clinicians gave in the hour that followed. Most hours "
        "have none, so doing nothing agrees often. Clinicians are no gold standard."
    )
    names = formatting.names(evaluation)
    for key, x in formatting.shown(evaluation).items():
        if x.provenance and x.agreement and x.agreement.hours:
            rows = [
                [y, *map(count, row)] for y, row in zip(_TREATED, x.agreement.hours, strict=True)
            ]
            header = ["Clinicians gave", *(f"It chose {y}" for y in _TREATED)]
            yield b.together(b.heading(f"{names[key]}: hours"), b.table(header, rows, widths=(1,)))


def off_policy(evaluation: AgentEvaluation) -> Iterator[Block]:
    shown = [
        (key, x, x.off_policy) for key, x in formatting.shown(evaluation).items() if x.off_policy
    ]
    yield b.paragraph(
        "These estimate survival to discharge, had an agent's treatments been given in the first "
        f"{counted(evaluation.plan.horizon, 'hour')} of each stay, and clinicians' afterwards. "
        "They weight the stays in which clinicians happened to do as the agent would. Where "
        "clinicians hardly ever did, the estimate follows clinicians, and the interval allows for "
        "any outcome. No score or verdict uses them."
    )
    header = ["Agent", "Effective sample size", "Weighted importance sampling", "Doubly robust"]
    rows = [[name_cell(key, x), *_estimates(own)] for key, x, own in shown]
    yield b.table(header, rows, widths=(1.4, 0.9, 1.6, 1.6))
    if not shown:
        return
    first = shown[0][2]
    lived = formatting.in_line(first.clinicians, percent)
    stays = "the stays" if first.stays is None else counted(first.stays, "stay")
    yield b.paragraph(f"Under clinicians, {lived} of {stays} with an outcome ended alive.")
    if not all(own.not_estimable for _, _, own in shown):
        yield b.paragraph(_on_confounding(first.hidden_odds_ratio), lead="Read the intervals.")


def _on_confounding(odds_ratio: float) -> str:
    said = "Clinicians know more than the chart shows, which can flatter an agent that treats less."
    if odds_ratio == 1:
        return f"{said} These intervals do not allow for that. Validate again for ones that do."
    return (
        f"{said} So each interval allows the patients who were treated otherwise to have had up to "
        f"{odds_ratio:g} times the odds of death, or of survival, of those with the same chart. "
        "The data cannot show whether that is enough."
    )


def by_group(evaluation: AgentEvaluation, attribute: str) -> Block:
    rows: list[list[Cell]] = []
    shown = formatting.shown(evaluation)
    models = {x: y for x, y in shown.items() if y.provenance or x.endswith(":staged")}
    for group, counts in evaluation.cohort.groups[attribute].items():
        size = f"{counted(counts.stays, 'stay')}, {count(counts.septic_stays)} septic"
        for n, (key, x) in enumerate(models.items()):
            title = group if n else b.two_lines(group, size, strong=True)
            own = figures(x.groups[attribute][group], SUSPICION)
            rows.append([title, formatting.short_name(key, x), *own])
    header = [attribute.replace("_", " ").capitalize(), "Agent", *labels(SUSPICION)]
    return b.table(header, rows, text_columns=2, widths=(1.3, 1.7))


def _estimates(own: OffPolicy) -> list[Cell]:
    size = "withheld" if (ess := own.effective_sample_size) is None else formatting.whole(ess)
    if own.not_estimable:
        return [
            size,
            {"text": "not estimable", "beneath": [NOT_ESTIMABLE[own.not_estimable]], "span": 2},
        ]
    estimates = (own.weighted_importance_sampling, own.doubly_robust)
    return [size, *(_survival(x, own.clinicians) for x in estimates)]


def _survival(agent: Estimate, clinicians: Estimate) -> Cell:
    """Say how it stands to the clinicians', for the value alone would be read as a finding."""
    if agent.low is None or agent.high is None or clinicians.low is None or clinicians.high is None:
        return b.figure(agent, percent)
    finding = "not shown to differ from clinicians"
    if agent.low > clinicians.high:
        finding = "higher than under clinicians"
    elif agent.high < clinicians.low:
        finding = "lower than under clinicians"
    return b.two_lines(
        formatting.value_of(agent, percent), formatting.interval(agent, percent), finding
    )
