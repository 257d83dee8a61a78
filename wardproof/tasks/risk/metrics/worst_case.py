"""Fill a model's unscored hours in the ways that would be worst for it."""

from collections.abc import Iterator

import numpy as np

from wardproof.schemas.ehr.stays import Predictions
from wardproof.tasks.risk.metrics.reference import ReferenceStandard


def worst_cases(truth: ReferenceStandard, answers: Predictions) -> Iterator[Predictions]:
    """Yield the answers with their gaps filled in each way that is worst for some figure.

    A gap gets the highest risk and an alert wherever its hour is labelled 0; or costs utility;
    or lies in a never-septic stay; or everywhere, which is worst for the alert burden.
    """
    gaps = np.isnan(answers.risk)
    for against in (~truth.positive, truth.gain < 0, np.isnan(truth.since_onset), gaps):
        filled = gaps & against
        yield Predictions(np.where(filled, np.inf, answers.risk), answers.alert | filled)
