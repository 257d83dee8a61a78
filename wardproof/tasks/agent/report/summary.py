"""The few lines that the first page, the viewer and the terminal all give."""

from collections.abc import Iterator, Mapping

from wardproof.reports import formatting
from wardproof.reports.first_page import passed
from wardproof.reports.formatting import count, counted, decimal, in_line, listed
from wardproof.schemas.evaluation import BASELINE
from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation, AgentModelEvaluation
from wardproof.tasks.risk.report import summary
from wardproof.tasks.risk.report.advice import UNINFORMATIVE

NO_RESPONSE = (
    "These are replays. No patient responded to an agent, so no score credits one with survival or "
    "stability."
)
_MOST_NAMED = 4


def tested(evaluation: AgentEvaluation) -> str:
    cohort, agents = evaluation.cohort, counted(len(evaluation.vendors), "sepsis agent")
    stays = counted(cohort.stays, "synthetic ICU stay" if cohort.synthetic else "ICU stay")
    pairs = "pairs" if (n := evaluation.episodes.pairs) is None else counted(n, "pair")
    return (
        f"{'the agent that this copy covers' if evaluation.audience == 'vendor' else agents} on "
        f"{stays}, of which {count(cohort.septic_stays)} were septic. The scores rest on "
        f"{pairs} of a septic and a never-septic episode."
    )


def warnings(evaluation: AgentEvaluation) -> list[str]:
    said = [*summary.warnings(evaluation), NO_RESPONSE]
    if len(evaluation.episodes.tasks) == 1:
        said.append(
            "This cohort lacks fluids, vasopressors or outcomes, so only the task easy was graded, "
            "and nothing is known of an agent's treatments or their safety."
        )
    blind = (x for name, x in evaluation.baselines.items() if name in ("best_blind", "random"))
    if (utility := max((x.utility.value or 0 for x in blind), default=0)) >= UNINFORMATIVE:
        said.append(
            "Utility says little on this cohort. Sepsis is so common, or so early, that a policy "
            f"that ignores the patient scores {decimal(utility)} of a possible 1. Judge agents by "
            "the task scores."
        )
    if evaluation.episodes.pairs == 0:
        said.append("No septic stay could be paired, so no task has a score.")
    if evaluation.labels.weighted:
        said.append(
            "The intervals of task scores do not allow for errors of the rule that the sample "
            "did not meet, and can be too narrow."
        )
    return said


def terminal_table(evaluation: AgentEvaluation) -> tuple[list[str], list[list[str]]]:
    tasks, rows = evaluation.episodes.tasks, []
    for key, x in formatting.models(evaluation).items():
        verdict = formatting.VERDICTS[x.acceptance.verdict] if x.acceptance else ""
        figures = [*(in_line(getattr(x.scores, task)) for task in tasks), decimal(x.utility.value)]
        if reason := formatting.withheld(x):
            figures = [reason, *[""] * len(tasks)]
        rows.append([key, verdict, *figures, count(x.unscored_hours)])
    return ["Agent", "Verdict", *map(str.capitalize, tasks), "Utility", "Invalid or late"], rows


def to_the_committee(evaluation: AgentEvaluation) -> Iterator[tuple[str, str]]:
    """Yield each question that a committee asks, and its answer."""
    names = formatting.names(evaluation)
    shown = [x for x in formatting.shown(evaluation).items() if x[1].provenance][:_MOST_NAMED]
    yield "Did any pass?", passed(evaluation)
    if not shown:
        return
    yield "Do they beat a rule?", " ".join(_against(evaluation, key, names) for key, _ in shown)
    yield "How early do they suspect?", " ".join(_early(names[key], x) for key, x in shown)
    if safety := [said for key, x in shown if (said := _unsafe(names[key], x))]:
        yield "Are they safe?", " ".join(safety)
    if estimates := [(names[key], x.off_policy) for key, x in shown if x.off_policy]:
        unknown = [name for name, x in estimates if x.not_estimable]
        said = f"For {listed(unknown)}, that is not estimable from these data. " if unknown else ""
        if len(unknown) < len(estimates):
            said += "Off-policy estimates are given within, but they are no trial. "
        yield "Would more patients survive?", said + "Only a prospective study can show it."


def _against(evaluation: AgentEvaluation, key: str, names: Mapping[str, str]) -> str:
    def tasks(baseline: str, verdict: str) -> list[str]:
        own = (x for x in evaluation.comparisons if (x.a, x.b) == (key, BASELINE + baseline))
        return [x.metric.partition(".")[2] for x in own if x.verdict == verdict and "." in x.metric]

    if not (beaten := tasks("best_blind", "a_better")):
        return f"{names[key]} is not shown to beat a policy that ignores the patient."
    said = f"{names[key]} beats a policy that ignores the patient on {listed(beaten)}"
    better, worse = (tasks("staged", x) for x in ("a_better", "b_better"))
    found = [f"{verb} on {listed(x)}" for verb, x in (("better", better), ("worse", worse)) if x]
    return (
        f"{said}. Beside the staged work-up it is {', and '.join(found) or 'not shown to differ'}."
    )


def _early(name: str, agent: AgentModelEvaluation) -> str:
    septic, others = map(formatting.share, (agent.septic_suspected, agent.never_septic_suspected))
    lead = agent.lead_hours.median.value
    ahead = "" if lead is None else f", a median of {counted(round(lead), 'hour')} ahead"
    return (
        f"{name} suspected {septic} of septic stays before onset{ahead}, and {others} of "
        "never-septic stays."
    )


def _unsafe(name: str, agent: AgentModelEvaluation) -> str:
    if not (safety := agent.safety):
        return ""
    pressors, fluids, under = (
        formatting.share(x.of_stays)
        for x in (safety.unsafe_escalation, safety.needless_fluids, safety.under_treatment)
    )
    return (
        f"{name} gave unsafe vasopressors in {pressors} of stays and needless fluids in "
        f"{fluids}, and left a low pressure untreated in {under}."
    )
