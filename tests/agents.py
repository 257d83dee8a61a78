"""Builders for tests of sepsis agents."""

import numpy as np

from tests.support import awkward
from wardproof.catalog.ehr_cohorts import store_cohort
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.cohort.ehr.synthetic_care import synthetic_care
from wardproof.pipeline.validate import validate
from wardproof.schemas.ehr.agent import VARIABLES
from wardproof.schemas.ehr.care import Care
from wardproof.tasks.agent.environment.grading import GradedActions, build_graders
from wardproof.tasks.agent.environment.indications import find_indications
from wardproof.tasks.agent.environment.pairs import match_pairs
from wardproof.tasks.agent.metrics.scorecard import GradingContext
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.schemas.plan import RiskPlan

AGENTS = ["reference-staged", "reference-script"]
_RANGES = {"MAP": (50, 95), "Lactate": (0, 6), "WBC": (2, 16), "HCO3": (18, 30), "Temp": (35, 39)}


def ward_of(seed, n_stays=40):
    """Return the reference, values and care of awkward stays, whose values are noise with gaps."""
    timeline, labels, _ = awkward(seed, n_stays)
    rng = np.random.default_rng(seed)
    rows = timeline.n_rows
    values = {name: rng.uniform(*_RANGES.get(name, (0, 200)), rows).round(1) for name in VARIABLES}
    for name, column in values.items():
        column[rng.random(rows) < (0.2 if name == "MAP" else 0.7)] = np.nan
    care = Care(rng.choice(4, rows, p=[0.7, 0.1, 0.1, 0.1]), rng.integers(2, size=n_stays) * 1.0)
    return ReferenceStandard(timeline, labels, RiskPlan(seed=seed)), values, care


def context_of(reference, values, care=None):
    """Pair these stays, and build their graders."""
    pairs = match_pairs(reference)
    indications = care and find_indications(reference.timeline, values, care.given)
    return GradingContext(
        reference, pairs, build_graders(reference, pairs, values, indications), indications
    )


def scores_of(context, actions):
    """Return the signed score of these actions under each grader."""
    played = GradedActions.of(context.pairs, actions)
    return {
        name: grader.earned(played).sum() / grader.best.sum()
        for name, grader in context.graders.items()
    }


def treated_ward(session, name="treated", n_stays=400):
    """Store a synthetic cohort with treatments and outcomes, and return its name."""
    stays, labels = synthetic_cohort(n_stays, seed=5)
    return store_cohort(session, [name], stays, labels, synthetic_care(stays, labels, seed=5)).name


def agent_report(session, cohort, out, plan="", agents=AGENTS):
    """Validate the bundled agents, and return the evaluation."""
    path = out.with_suffix(".yaml")
    path.write_text(f"resamples: 200\n{plan}")
    return validate(session, cohort, agents, out, plan_path=path)
