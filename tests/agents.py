"""Builders for tests of sepsis agents."""

import numpy as np

from tests.support import awkward
from wardproof.catalog.ehr_cohorts import store_cohort
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.cohort.ehr.synthetic_care import synthetic_care
from wardproof.pipeline.validate import validate
from wardproof.schemas.ehr.agent import VARIABLES
from wardproof.schemas.ehr.care import Care
from wardproof.tasks.agent.environment.grading import Played, graders
from wardproof.tasks.agent.environment.indications import needs_of
from wardproof.tasks.agent.environment.pairs import pair
from wardproof.tasks.agent.metrics.scorecard import GradingContext
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.schemas.plan import RiskPlan

_RANGES = {"MAP": (50, 95), "Lactate": (0, 6), "WBC": (2, 16), "HCO3": (18, 30), "Temp": (35, 39)}


def ward_of(seed, n=40):
    """Return the truth, values and care of awkward stays, whose values are noise with gaps."""
    timeline, labels, _ = awkward(seed, n)
    rng, rows = np.random.default_rng(seed), timeline.n_rows
    values = {x: rng.uniform(*_RANGES.get(x, (0, 200)), rows).round(1) for x in VARIABLES}
    for name, own in values.items():
        own[rng.random(rows) < (0.2 if name == "MAP" else 0.7)] = np.nan
    care = Care(rng.choice(4, rows, p=[0.7, 0.1, 0.1, 0.1]), rng.integers(2, size=n) * 1.0)
    return ReferenceStandard(timeline, labels, RiskPlan(seed=seed)), values, care


def course_of(truth, values, care=None):
    pairs, needs = pair(truth), care and needs_of(truth.timeline, values, care.given)
    return GradingContext(truth, pairs, graders(truth, pairs, values, needs), needs)


def scores_of(course, actions):
    played = Played.of(course.pairs, actions)
    return {name: x.earned(played).sum() / x.best.sum() for name, x in course.graders.items()}


AGENTS = ["reference-staged", "reference-script"]


def treated_ward(session, name="treated", n_stays=400):
    stays, labels = synthetic_cohort(n_stays, seed=5)
    return store_cohort(session, [name], stays, labels, synthetic_care(stays, labels, seed=5)).name


def agent_report(session, cohort, out, plan="", agents=AGENTS):
    """Validate the bundled agents, and return the evaluation."""
    (path := out.with_suffix(".yaml")).write_text(f"resamples: 200\n{plan}")
    return validate(session, cohort, agents, out, plan_path=path)
