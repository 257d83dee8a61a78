"""The MIMIC-IV demo's 100 patients in FHIR."""

import numpy as np
import pandas as pd
import pytest

from tests.cohort.ehr import rewritten
from tests.exports import built, hourly_frame
from tests.support import real_data
from wardproof.cohort.ehr.readers.detect import detect_format


@pytest.fixture
def published():
    folder = real_data("mimic4-demo-fhir", "physionet.org/content/mimic-iv-fhir-demo/2.1.0")
    assert detect_format(folder) == "fhir"
    return folder


def counts(cohort, concept, field="detail"):
    words = np.array(cohort.events.words)[cohort.events.of(concept)[field]]
    return pd.Series(words).value_counts().to_dict()


def test_the_published_fhir_gives_the_same_stays_urine_infusions_and_cultures(mimic, published):
    fhir = built(published, "fhir")
    assert sorted(link["icu_in"] for link in fhir.links) == sorted(
        link["icu_in"] for link in mimic.links
    )
    for concept in ("Urine", "Vasopressor"):
        ours, theirs = (np.sort(cohort.events.of(concept)["value"]) for cohort in (fhir, mimic))
        np.testing.assert_allclose(ours, theirs)
    volumes = (np.sort(cohort.events.of("Fluid")["value"]) for cohort in (fhir, mimic))
    np.testing.assert_allclose(*volumes, atol=0.01)
    assert len(fhir.events.of("ESRD")) == len(mimic.events.of("ESRD")) > 0
    assert counts(fhir, "Culture")["blood"] > 200
    assert counts(fhir, "Antimicrobial", "route")["intravenous"] > 2000


def test_fhir_observations_give_the_same_hourly_values(mimic, mimic_demo, published, tmp_path):
    rewritten.to_fhir(mimic_demo, published, tmp_path / "fhir")
    ours, theirs = (
        hourly_frame(cohort)[rewritten.NAMES]
        for cohort in (built(tmp_path / "fhir", "fhir"), mimic)
    )
    # In this rendering two stays cross the clocks' change in spring, and two that in autumn.
    # It has no time of death, so three more end at their discharge from hospital.
    gained = ours.groupby("intime").size() - theirs.groupby("intime").size()
    assert sorted(gained[gained != 0]) == [-23, -1, -1, 1, 1, 1, 3]
    same = gained.index[gained == 0]
    pd.testing.assert_frame_equal(ours.loc[same], theirs.loc[same])
