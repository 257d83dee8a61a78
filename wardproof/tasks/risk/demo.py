"""The demo's synthetic stays."""

from collections.abc import Sequence

import numpy as np

from wardproof.annotation.chart_review import simulated
from wardproof.catalog.cohorts import store_cohort
from wardproof.catalog.session import Session
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.cohort.ehr.synthetic_care import synthetic_care
from wardproof.schemas.reads import Answer, Seat
from wardproof.tasks.base import Readers, Trial

STAYS, SEED = 3000, 2019
_TO_TRY = 5  # of each label


def prepare(session: Session) -> Trial:
    session.progress.say(f"Generating {STAYS:,} synthetic stays, and simulated readers' answers")
    stays, truth = synthetic_cohort(STAYS, seed=SEED)
    timeline = stays.timeline

    def answers(reader: str, seat: Seat, cases: Sequence[str]) -> list[Answer]:
        rng, places = np.random.default_rng([SEED, *reader.encode()]), timeline.places
        own = np.array([places[x] for x in cases], np.int64)
        return list(simulated.answers(timeline, truth, own, rng, decides=seat == "arbiter"))

    def to_try(rng: np.random.Generator) -> list[str]:
        kinds = (timeline.stay_ids[x] for x in (truth.septic, ~truth.septic))
        return [stay for own in kinds for stay in rng.choice(own, _TO_TRY, False).tolist()]

    cohort = store_cohort(session, ["demo", "demo-{content}"], stays, truth).name
    return Trial(cohort, Readers(answers, to_try, arbitrated=True))


def treated(session: Session) -> Trial:
    """For agents. Its labels are those that the stays were made with, so no one reads them."""
    session.progress.say(f"Generating {STAYS:,} synthetic stays, with treatments and outcomes")
    stays, truth = synthetic_cohort(STAYS, seed=SEED + 1)
    care = synthetic_care(stays, truth, seed=SEED)
    names = ["demo-treated", "demo-treated-{content}"]
    return Trial(store_cohort(session, names, stays, truth, care).name)
