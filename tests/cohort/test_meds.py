"""The MEDS reader, on the published MIMIC-IV demo and on small invented exports."""

import numpy as np
import pandas as pd

from wardproof.annotation import labelling
from wardproof.annotation.definitions import DEFINITIONS
from wardproof.cohort.icu.layouts import format_of
from wardproof.schemas.variables import CONTEXT, VITALS

from ..exports import built, hourly_frame
from ..support import real_data


def published():
    folder = real_data("mimic4-demo-meds", "doi:10.13026/t2y8-ea41")
    assert format_of(folder) == "meds"
    return folder


def counts(cohort, concept, field="detail"):
    words = np.array(cohort.events.words)[cohort.events.of(concept)[field]]
    return pd.Series(words).value_counts().to_dict()


def test_meds_gives_the_same_hourly_vitals_and_context(mimic):
    meds, names = built(published(), "meds"), [*VITALS, *CONTEXT]
    pd.testing.assert_frame_equal(hourly_frame(meds)[names], hourly_frame(mimic)[names])
    assert sum(x.rows for x in meds.intake.tables[1:]) == 916_166
    assert meds.intake.no_result_time == meds.intake.values
    assert counts(meds, "Vasopressor") == counts(mimic, "Vasopressor")
    volumes = (np.sort(x.events.of("Fluid")["value"]) for x in (meds, mimic))
    np.testing.assert_allclose(*volumes, atol=0.01)
    scores = [labelling.hourly_sofa(x.events, DEFINITIONS["mimic"]) for x in (meds, mimic)]
    for part in ("coagulation", "liver", "cns", "renal"):
        assert scores[0][part].sum() == scores[1][part].sum()
