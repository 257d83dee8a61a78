"""The demo's synthetic stays."""

from collections.abc import Sequence

import numpy as np

from wardproof.annotation.chart_review import simulated
from wardproof.catalog.ehr_cohorts import store_cohort
from wardproof.catalog.session import Session
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.schemas.reads import ReaderRole, StayAnnotation
from wardproof.tasks.base import DemoData, SimulatedReaders

STAYS, SEED = 3000, 2019
_TO_TRY = 5  # of each label


def prepare_demo(session: Session) -> DemoData:
    session.progress.say(f"Generating {STAYS:,} synthetic stays, and simulated readers' answers")
    stays, truth = synthetic_cohort(STAYS, seed=SEED)
    timeline = stays.timeline

    def answers(reader: str, seat: ReaderRole, cases: Sequence[str]) -> list[StayAnnotation]:
        rng, places = np.random.default_rng([SEED, *reader.encode()]), timeline.places
        own = np.array([places[x] for x in cases], np.int64)
        return list(simulated.answers(timeline, truth, own, rng, decides=seat == "arbiter"))

    def to_try(rng: np.random.Generator) -> list[str]:
        kinds = (timeline.stay_ids[x] for x in (truth.septic, ~truth.septic))
        return [stay for own in kinds for stay in rng.choice(own, _TO_TRY, False).tolist()]

    cohort = store_cohort(session, ["demo", "demo-{content}"], stays, truth).name
    return DemoData(cohort, SimulatedReaders(answers, to_try, arbitrated=True))
