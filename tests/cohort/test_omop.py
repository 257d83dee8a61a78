"""The OMOP reader, on the published MIMIC-IV demo and on small invented exports."""

import numpy as np
import pandas as pd
import pytest

from wardproof.cohort.icu.layouts import format_of
from wardproof.schemas.variables import VITALS

from ..exports import built, hourly_frame
from ..support import real_data
from . import rewritten


def published():
    folder = real_data("mimic4-demo-omop", "doi:10.13026/p1f5-7x35")
    assert format_of(folder) == "omop"
    return folder


def counts(cohort, concept, field="detail"):
    words = np.array(cohort.events.words)[cohort.events.of(concept)[field]]
    return pd.Series(words).value_counts().to_dict()


def test_omop_measurements_give_the_same_hourly_values(mimic, mimic_demo, tmp_path):
    rewritten.to_omop(mimic_demo, published(), tmp_path / "omop")
    omop = built(tmp_path / "omop", "omop")
    ours, theirs = hourly_frame(omop), hourly_frame(mimic)
    # It was made from an earlier release, with other unit moves. Most stays are the same.
    hours = [x.groupby("intime").size() for x in (ours, theirs)]
    same = hours[0].index[hours[0].eq(hours[1].reindex(hours[0].index))]
    assert len(same) > 125
    vitals = [x for x in rewritten.NAMES if x in VITALS]
    pd.testing.assert_frame_equal(ours.loc[same, vitals], theirs.loc[same, vitals])
    # With no result time, each lab is in the hour that it was drawn.
    assert omop.intake.labs_with_no_result_time == omop.intake.lab_values > 1500
    labs = rewritten.observations(mimic_demo).query("name == 'Creatinine'")
    assert set(omop.events.of("Creatinine")["value"]) <= set(labs.valuenum.astype(float))
    assert len(omop.events.of("PaCO2")) == pytest.approx(len(mimic.events.of("PaCO2")), rel=0.05)
    people = pd.read_csv(tmp_path / "omop/person.csv.gz", dtype=str)
    assert {x["patient"] for x in omop.links} == set(people.person_id)
    assert counts(omop, "Antimicrobial").keys() == {"vancomycin", "cefepime", "ceftriaxone"}
