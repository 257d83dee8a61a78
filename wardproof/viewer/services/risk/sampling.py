"""What an analyst can choose when a round's stays are drawn at random."""

from dataclasses import dataclass

from wardproof.catalog.ehr_cohorts import load_cohort
from wardproof.catalog.runs import last_runs
from wardproof.tasks.risk.metrics.baselines import available_baselines
from wardproof.tasks.risk.population import stays_with_signs
from wardproof.viewer.services.auth import UserContext


@dataclass(frozen=True)
class SampleChoices:
    """The label sets that a rule made, and the models whose alerts can split a sample's strata."""

    rule_labels: list[str]
    flags: list[str]


def sample_choices(user: UserContext, cohort_name: str) -> SampleChoices:
    """Return what a sample of this cohort's stays can be stratified by."""
    user.check_analyst()
    session = user.session
    cohort = load_cohort(session, user.check_cohort(cohort_name))
    label_sets = session.workspace.find("labels", scope=cohort.name)
    return SampleChoices(
        rule_labels=[record.name for record in label_sets if "adjudication" not in record.details],
        flags=[
            *available_baselines(stays_with_signs(cohort)),
            *cohort.incumbents,
            *last_runs(session, cohort.cases_hash, "sepsis"),
        ],
    )
