"""The demo's synthetic stays for agents, with treatments and outcomes."""

from wardproof.catalog.ehr_cohorts import store_cohort
from wardproof.catalog.session import Session
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.cohort.ehr.synthetic_care import synthetic_care
from wardproof.tasks.base import DemoData
from wardproof.tasks.risk.demo import SEED, STAYS


def prepare_demo(session: Session) -> DemoData:
    """Store a synthetic cohort with treatments and outcomes.

    Its labels are those that the stays were made with, so no clinician reads them.
    """
    session.progress.say(f"Generating {STAYS:,} synthetic stays, with treatments and outcomes")
    stays, labels = synthetic_cohort(STAYS, seed=SEED + 1)
    care = synthetic_care(stays, labels, seed=SEED)
    names = ["demo-treated", "demo-treated-{content}"]
    return DemoData(store_cohort(session, names, stays, labels, care).name)
