"""Words about derived labels, for the PDF, the terminal and the viewer alike."""

from collections.abc import Iterator, Sequence

from wardproof.schemas.ehr.funnel import STEPS, Funnel, LabelWarning
from wardproof.schemas.ehr.labels import RULES_VERSION
from wardproof.schemas.ehr.summary import StayEvaluation
from wardproof.tasks.risk.schemas.evaluation import RiskEvaluation, UnderDefinition

HEADER = ("Step", "What it asks for", "Stays")
NOT_BELIEVABLE = "These labels are not believable."


def rows(funnel: Funnel) -> list[list[str]]:
    """Each step's stays are among those of the step before."""
    steps = [
        ("In the cohort", "", funnel.stays),
        *(
            (name.replace("_", " ").capitalize(), funnel.meanings[name], getattr(funnel, name))
            for name in STEPS
        ),
        ("Septic", "not excluded, and in time to label an hour", funnel.septic),
    ]
    return [[step, meaning, f"{stays:,}"] for step, meaning, stays in steps]


def uncultured(funnel: Funnel) -> str:
    return (
        f"Stays treated without {funnel.meanings['cultured']}: {funnel.treated_without_culture:,}"
    )


def doubted(doubts: Sequence[LabelWarning]) -> str:
    """Say each finding, and then what to check."""
    findings = (
        f"{x.finding}." if x.stays is None else f"{x.finding} ({x.stays:,} of {x.of:,})."
        for x in doubts
    )
    return " ".join([NOT_BELIEVABLE, *findings, *dict.fromkeys(x.advice for x in doubts)])


def other_rules(name: str, version: int) -> str:
    return (
        f"The labels {name} were derived by version {version} of the rules, and this wardproof has "
        f"version {RULES_VERSION}. Derive them again under a new name."
    )


def afresh(evaluation: StayEvaluation) -> UnderDefinition | None:
    """Return what the labels' own definition gave when the report was written."""
    if not isinstance(evaluation, RiskEvaluation):
        return None
    return evaluation.definitions.get(evaluation.labels.definition or "")


def warnings(evaluation: StayEvaluation) -> Iterator[str]:
    """Yield what must be known of derived labels before any figure is trusted."""
    labels, again = evaluation.labels, afresh(evaluation)
    if doubts := labels.doubts or (again and again.doubts):
        yield doubted(doubts)
    still_hold = again and again.same_as_reference
    if labels.rules_version and labels.rules_version < RULES_VERSION and not still_hold:
        yield other_rules(labels.name, labels.rules_version)
