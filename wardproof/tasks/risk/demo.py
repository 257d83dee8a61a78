"""The demo's synthetic stays."""

from collections.abc import Sequence

import numpy as np

from wardproof.annotation.chart_review import simulated
from wardproof.catalog.ehr_cohorts import store_cohort
from wardproof.catalog.session import Session
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.schemas.reads import ReaderRole, StayAnnotation
from wardproof.tasks.base import DemoData, SimulatedReaders

STAYS = 3000
SEED = 2019
_PRACTICE_STAYS = 5  # of each label, in the round that the demo's user can try


def prepare_demo(session: Session) -> DemoData:
    """Store a synthetic cohort, and return it with simulated readers for its rounds."""
    session.progress.say(f"Generating {STAYS:,} synthetic stays, and simulated readers' answers")
    stays, labels = synthetic_cohort(STAYS, seed=SEED)
    timeline = stays.timeline

    def answers(reader: str, seat: ReaderRole, cases: Sequence[str]) -> list[StayAnnotation]:
        rng = np.random.default_rng([SEED, *reader.encode()])
        indices = np.array([timeline.index_by_id[case] for case in cases], np.int64)
        return list(
            simulated.simulate_answers(timeline, labels, indices, rng, decides=seat == "arbiter")
        )

    def practice_stays(rng: np.random.Generator) -> list[str]:
        stay_ids: list[str] = []
        for members in (labels.septic, ~labels.septic):
            stay_ids += rng.choice(
                timeline.stay_ids[members], _PRACTICE_STAYS, replace=False
            ).tolist()
        return stay_ids

    cohort = store_cohort(session, ["demo", "demo-{content}"], stays, labels).name
    return DemoData(cohort, SimulatedReaders(answers, practice_stays, arbitrated=True))
