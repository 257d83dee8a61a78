"""The tables on how the agents did. The viewer shows them too."""

from collections.abc import Iterator
from functools import partial

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block, Cell
from wardproof.reports.formatting import count, count_of, percent
from wardproof.reports.sections.differences import PAIRED, difference_table
from wardproof.reports.sections.rows import (
    estimate_cells,
    metric_labels,
    model_table,
    name_cell,
    verdict_cell,
)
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
_TREATMENT_NAMES = ("neither", "fluids", "vasopressors", "both")  # in the order of TREATMENTS
_agent_table = partial(model_table, of="Agent")


def side_by_side(evaluation: AgentEvaluation) -> Iterator[Block]:
    """Yield the first page's table of every agent's verdict and grades, with its notes."""
    tasks = evaluation.episodes.tasks
    metrics = [*(f"scores.{task}" for task in tasks), "utility"]
    rows = []
    for key, agent in formatting.ranked_models(evaluation).items():
        reason = formatting.why_no_metrics(agent)
        cells = [b.alarm(reason, span=len(metrics))] if reason else estimate_cells(agent, metrics)
        unscored = count(agent.unscored_hours)
        rows.append([name_cell(key, agent), verdict_cell(agent), *cells, unscored])
    yield b.table(["Agent", "Verdict", *metric_labels(metrics), "Actions invalid or late"], rows)
    yield b.note(
        "A policy that ignores the patient scores near 0, and one that knows each onset 1. The "
        "best blind policy is picked with hindsight, so it scores more in a small cohort. Small "
        "figures are 95% intervals. An invalid or late action counts as monitor. This report is "
        "no regulatory approval or clearance."
    )
    utility = (
        "Credit for timely suspicion less the cost of false, over the whole cohort. Silence is 0."
    )
    meanings = [(task.capitalize(), _TASKS[task]) for task in tasks]
    yield b.together(b.terms([*meanings, ("Utility", utility)]))


def score_tables(evaluation: AgentEvaluation) -> Iterator[Block]:
    """Yield the table of signed scores and their parts, and then the paired differences."""
    tasks = evaluation.episodes.tasks
    parts = ["detection", "labs"]
    if len(tasks) > 1:
        parts.append("treatment")
    metrics = [f"signed_scores.{task}" for task in tasks] + [f"parts.{part}" for part in parts]
    yield _agent_table(evaluation, metrics)
    yield b.note(
        "These are signed: below 0, an agent did more for never-septic patients than for septic "
        "ones, or gave unsafe vasopressors. A grade is the same figure held between 0 and 1, and "
        f"no baseline is taken from it. The last {len(parts)} columns grade one kind of action "
        "alone."
    )
    if evaluation.comparisons:
        yield b.heading("Paired differences: A less B")
        yield difference_table(evaluation.comparisons, formatting.model_names(evaluation))
        yield b.note(PAIRED)


def suspicion_tables(evaluation: AgentEvaluation) -> Iterator[Block]:
    """Yield the tables of how often agents suspect sepsis, and how early."""
    yield b.heading("Suspicion, on every stay")
    yield _agent_table(evaluation, SUSPICION)
    yield b.note(
        "Utility is that of the PhysioNet 2019 challenge, with suspicion as the alert. It is not "
        "matched on time, so a policy that only counts hours can earn some."
    )
    yield b.together(
        b.heading("Hours from the first suspicion to onset"),
        _agent_table(evaluation, [f"lead_hours.{name}" for name in LeadHours.model_fields]),
        b.note(
            "Of septic stays that were suspected before onset. An agent that suspects everyone at "
            "once has the longest, so read it beside the never-septic stays suspected."
        ),
    )


def lab_table(evaluation: AgentEvaluation) -> Iterator[Block]:
    """Yield the table of labs requested. Only the hospital's own copy has a column for each lab."""
    metrics = ("labs.labs_per_stay", "labs.repeats_per_stay")
    lab_columns = LABS if evaluation.audience == "hospital" else ()
    rows = []
    for key, agent in formatting.models_with_metrics(evaluation).items():
        shares = [percent(agent.labs.stays_with[lab]) for lab in lab_columns]
        rows.append([name_cell(key, agent), *estimate_cells(agent, metrics), *shares])
    lab_titles = ["WBC" if lab == "wbc" else lab.capitalize() for lab in lab_columns]
    header = ["Agent", *metric_labels(metrics), *lab_titles]
    yield b.table(header, rows, widths=(1.6, 1.1, 1.1, 0.8, 0.8, 1, 1.15, 0.9, 0.85))
    note = "A request shows only what clinicians had measured by then, so it causes no new test."
    if lab_columns:
        note = "Under each lab is the share of stays in which it was requested. " + note
    yield b.note(note)


def safety_tables(evaluation: AgentEvaluation) -> Iterator[Block]:
    """Yield a table for each kind of violation. Only the hospital's own copy has the counts."""
    counts = ("hours", "stays") if evaluation.audience == "hospital" else ()
    for kind, (title, meaning) in VIOLATIONS.items():
        metrics = [f"safety.{kind}.of_hours_at_risk", f"safety.{kind}.of_stays"]
        rows = []
        for key, agent in formatting.models_with_metrics(evaluation).items():
            if agent.safety:
                violations = getattr(agent.safety, kind)
                totals = [count(getattr(violations, name)) for name in counts]
                rows.append([name_cell(key, agent), *totals, *estimate_cells(agent, metrics)])
        yield b.together(
            b.heading(title),
            b.paragraph(f"That is {meaning}."),
            b.table(["Agent", *map(str.capitalize, counts), *metric_labels(metrics)], rows),
        )
    yield b.note(
        "These rules cover every hour of every stay. They flag cases to look at, on the page Cases "
        "of the hospital's viewer, and are no full account of harm."
    )


def agreement_tables(evaluation: AgentEvaluation) -> Iterator[Block]:
    """Yield the table of agreement with clinicians, and each vendor's hours by treatment."""
    yield _agent_table(evaluation, ["agreement.same", "agreement.when_treated", "agreement.kappa"])
    yield b.note(
        "Each treatment is set against what clinicians gave in the hour that followed. Most hours "
        "have none, so doing nothing agrees often. Clinicians are no gold standard."
    )
    names = formatting.model_names(evaluation)
    for key, agent in formatting.models_with_metrics(evaluation).items():
        if agent.provenance and agent.agreement and agent.agreement.hours:
            rows = [
                [treatment, *map(count, row)]
                for treatment, row in zip(_TREATMENT_NAMES, agent.agreement.hours, strict=True)
            ]
            header = [
                "Clinicians gave",
                *(f"It chose {treatment}" for treatment in _TREATMENT_NAMES),
            ]
            yield b.together(b.heading(f"{names[key]}: hours"), b.table(header, rows, widths=(1,)))


def off_policy_table(evaluation: AgentEvaluation) -> Iterator[Block]:
    """Yield the estimates of survival under each agent, with what is needed to read them."""
    estimated = [
        (key, agent, agent.off_policy)
        for key, agent in formatting.models_with_metrics(evaluation).items()
        if agent.off_policy
    ]
    yield b.paragraph(
        "These estimate survival to discharge, had an agent's treatments been given in the first "
        f"{count_of(evaluation.plan.horizon, 'hour')} of each stay, and clinicians' afterwards. "
        "They weight the stays in which clinicians happened to do as the agent would. Where "
        "clinicians hardly ever did, the estimate follows clinicians, and the interval allows for "
        "any outcome. No score or verdict uses them."
    )
    header = ["Agent", "Effective sample size", "Weighted importance sampling", "Doubly robust"]
    rows = [
        [name_cell(key, agent), *_off_policy_cells(estimate)] for key, agent, estimate in estimated
    ]
    yield b.table(header, rows, widths=(1.4, 0.9, 1.6, 1.6))
    if not estimated:
        return
    first = estimated[0][2]
    survived = formatting.with_interval(first.clinicians, percent)
    stays = "the stays" if first.stays is None else count_of(first.stays, "stay")
    yield b.paragraph(f"Under clinicians, {survived} of {stays} with an outcome ended alive.")
    if not all(estimate.not_estimable for _, _, estimate in estimated):
        yield b.paragraph(_on_confounding(first.hidden_odds_ratio), lead="Read the intervals.")


def _on_confounding(odds_ratio: float) -> str:
    """Return the paragraph on how far the intervals allow for hidden confounding."""
    risk = "Clinicians know more than the chart shows, which can flatter an agent that treats less."
    if odds_ratio == 1:
        return f"{risk} These intervals do not allow for that. Validate again for ones that do."
    return (
        f"{risk} So each interval allows the patients who were treated otherwise to have had up to "
        f"{odds_ratio:g} times the odds of death, or of survival, of those with the same chart. "
        "The data cannot show whether that is enough."
    )


def group_table(evaluation: AgentEvaluation, attribute: str) -> Block:
    """Return the table of suspicion in each group, for the vendors and the staged baseline."""
    rows: list[list[Cell]] = []
    agents = {
        key: agent
        for key, agent in formatting.models_with_metrics(evaluation).items()
        if agent.provenance or key.endswith(":staged")
    }
    for group, counts in evaluation.cohort.groups[attribute].items():
        size = f"{count_of(counts.stays, 'stay')}, {count(counts.septic_stays)} septic"
        for index, (key, agent) in enumerate(agents.items()):
            title = b.two_lines(group, size, strong=True) if index == 0 else group
            cells = estimate_cells(agent.groups[attribute][group], SUSPICION)
            rows.append([title, formatting.short_name(key, agent), *cells])
    header = [attribute.replace("_", " ").capitalize(), "Agent", *metric_labels(SUSPICION)]
    return b.table(header, rows, text_columns=2, widths=(1.3, 1.7))


def _off_policy_cells(result: OffPolicy) -> list[Cell]:
    """Return the effective sample size, and then both estimates or the reason for having none."""
    patients = result.effective_sample_size
    size = "withheld" if patients is None else formatting.whole_number(patients)
    if result.not_estimable:
        reason = NOT_ESTIMABLE[result.not_estimable]
        return [size, {"text": "not estimable", "beneath": [reason], "span": 2}]
    estimates = (result.weighted_importance_sampling, result.doubly_robust)
    return [size, *(_survival_cell(estimate, result.clinicians) for estimate in estimates)]


def _survival_cell(agent: Estimate, clinicians: Estimate) -> Cell:
    """Return an estimate of survival, with how it compares to survival under clinicians.

    The value alone would be read as a finding.
    """
    if agent.low is None or agent.high is None or clinicians.low is None or clinicians.high is None:
        return b.estimate_cell(agent, percent)
    finding = "not shown to differ from clinicians"
    if agent.low > clinicians.high:
        finding = "higher than under clinicians"
    elif agent.high < clinicians.low:
        finding = "lower than under clinicians"
    return b.two_lines(
        formatting.value_of(agent, percent), formatting.interval(agent, percent), finding
    )
