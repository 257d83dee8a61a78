from collections import Counter

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from wardproof.annotation.radiology_reports.sampling import draw_studies
from wardproof.schemas.ct.selection import Criteria, RadiologyReport, Selection
from wardproof.tasks.nodules.report.selection import flow_steps

STANDINGS = st.sampled_from([None, "unreviewed", "confirmed", "rejected"])
ROWS = st.lists(st.tuples(st.sampled_from(["", "P", "Q", "R"]), *[STANDINGS] * 4), max_size=25)
CRITERIA = st.builds(
    Criteria,
    include=st.sampled_from([(), ("a",), ("a", "b")]),
    exclude=st.sampled_from([(), ("d", "c")]),
    size=st.integers(1, 12),
    seed=st.integers(0, 99),
    one_per_patient=st.booleans(),
    confirmed_only=st.booleans(),
)


def table_of(rows):
    table = pd.DataFrame(rows, columns=["patient", *"abcd"], dtype=object)
    return table.rename(index="A{}".format)


def drawn_from(table, asked):
    reports = [
        RadiologyReport(accession, "", patient) for accession, patient in table.patient.items()
    ]
    labels = {
        label: {index: status for index, status in enumerate(table[label]) if status}
        for label in "abcd"
    }
    indices, flow = draw_studies(reports, labels, asked)
    return [reports[index].accession for index in indices], flow


@given(ROWS, CRITERIA, st.integers(0, 9))
def test_a_draw_agrees_with_filtering_a_table_in_any_row_order(rows, asked, shuffle):
    table = table_of(rows)
    live = ["unreviewed", "confirmed"]
    drawn, flow = drawn_from(table, asked)
    assert drawn_from(table.sample(frac=1, random_state=shuffle), asked) == (drawn, flow)
    left = table[~table[list(asked.exclude)].isin(live).any(axis=1)]
    wanted = left[list(asked.include)].isin(live[asked.confirmed_only :]).any(axis=1)
    eligible = left[wanted] if asked.include else left
    patients = eligible.patient.where(eligible.patient != "", eligible.index)
    pool = patients.nunique() if asked.one_per_patient else len(eligible)
    assert len(set(drawn)) == flow.drawn.studies == min(pool, asked.size)
    assert patients[drawn].is_unique or not asked.one_per_patient
    assert (flow.eligible.studies, flow.patients) == (len(eligible), patients.nunique())
    assert sum(count.studies for count in flow.excluded.values()) == len(table) - len(left)
    assert flow.not_included.studies == len(left) - len(eligible)
    sure = (eligible.loc[drawn, list(asked.include)] == "confirmed").any(axis=1)
    assert flow.drawn.unreviewed == ((~sure).sum() if asked.include else 0)


def test_patients_have_equal_chances_however_many_studies_they_have():
    table = table_of([(patient, *[None] * 4) for patient in "PPPPPPQR"])
    drawn = Counter(drawn_from(table, Criteria(size=1, seed=seed))[0][0] for seed in range(900))
    assert (
        chisquare([drawn[accession] for accession in table.index], [50] * 6 + [300] * 2).pvalue
        > 0.01
    )


def test_the_flow_accounts_for_every_report():
    soft = "unreviewed"
    sure = "confirmed"
    rows = [
        ("P", sure, None, sure, soft),
        ("P", sure, None, soft, None),
        ("P", "rejected", None, None, None),
        *[("Q", soft, None, "rejected", None)] * 3,
        ("", sure, None, None, None),
    ]
    asked = Criteria(include=("a",), exclude=("d", "c"), size=5, seed=3)
    flow = drawn_from(table_of(rows), asked)[1]
    selection = Selection(
        name="s", reports="r", synthetic=True, criteria=asked, flow=flow, without_images=1
    )
    note = " with only an unreviewed soft label)"
    assert flow_steps(selection) == [
        (
            ["Synthetic radiology reports: 7"],
            ["Excluded, d: 1", f"Excluded, c: 1 (1{note}", "Not labelled a: 1"],
        ),
        (
            [
                f"Eligible studies: 4 (3{note}",
                "Patients: 2",
                "Studies with no patient id, each taken as a patient: 1",
            ],
            ["Further studies of a patient: 2", "Not drawn: 0"],
        ),
        (
            [f"Studies drawn with seed 3: 2 (1{note}", "That is all there are; 5 were asked for"],
            ["No images came: 1"],
        ),
        (["Drawn studies with images: 1"], []),
    ]
