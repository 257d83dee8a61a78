"""The sentences are invented and model-labelled, except those of the NegEx test kit."""

import textwrap
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wardproof import InputError
from wardproof.annotation.radiology_reports.phrases import Phrase
from wardproof.annotation.radiology_reports.sentences import Prose


def senses(phrase, text):
    return [hit.sense for hit in Phrase.of(phrase).hits(Prose.of(text))]


NEGATED = {
    "pleural effusion": [
        "No pleural effusion.",
        "Pleural effusion: none.",
        "Pleural effusion:\nNone.",
        "PLEURAL EFFUSION - NONE",
        "Pleural effusion? No",
        "Pleural effusion: There is none.",
        "The pleural effusion that was seen before has resolved.",
        "Pleural effusion or pneumothorax: Absent.",
        "The left pleural effusion has resolved.",
        "Interval resolution of the small left pleural effusion.",
        "Resolved right pleural effusion.",
        "No consolidation, large pleural effusions, or pneumothorax.",
        "No pneumothorax/pleural effusion.",
        "There is no evidence of a pneumothorax or pleural\neffusion.",
        "THE HEART IS NORMAL AND THERE IS NO EVIDENCE OF PLEURAL\nEFFUSION OR PNEUMOTHORAX.",
        "No evidence of:\n- pneumothorax\n- pleural effusion",
        "Pleural effusion and pneumothorax are not seen.",
        "The nodule is unchanged, without pleural effusion.",
        "No change in the nodule and no pleural effusion.",
        "Small pericardial but no pleural effusion.",
        "There isn\u2019t any pleural effusion.",
        "The study does not show a pleural effusion.",
    ],
    "nodule": [
        "The 4.5 mm nodule seen before is no longer visible.",
        "No evidence of the previously described nodule.",
        "No nodules larger than 4 mm.",
        "No mass, e.g. a nodule.",
        "The lungs are clear of nodules.",
        "Negative for: effusion, nodule.",
    ],
    "calcified": ["A non-calcified nodule."],
    "emphysema": ["No significant emphysema.", "Neither fibrosis nor emphysema."],
    "emphysem*": ["No emphysematous change."],
    "consolidation": ["No emphysematous changes or consolidation."],
}
AFFIRMED = {
    "nodule": [
        "No change in the nodule.",
        "No significant change right upper lobe nodule.",
        "Lymph nodes are not enlarged and nodules are stable.",
        "The nodule is negative for malignancy.",
        "Image no 45 shows a nodule.",
        "A nodule not seen in 2019.",
        "An opacity (not consolidation) with nodules.",
        "No significant interval change in size of the 6 mm nodule.",
        "No growth of the right upper lobe nodule.",
        "No effusion or increase in the nodule.",
        "The nodule has not changed.",
        "Nodule: no change.",
        "Nodule: no calcification.",
        "No calcification within the right upper lobe nodule.",
        "A nodule cannot be excluded.",
        "A nodule is not excluded.",
        "A nodule cannot be entirely ruled out.",
        "Cannot rule out a nodule.",
        "Possible nodule.",
        "A new nodule, not seen on the prior study.",
        "This nodule was not present previously.",
        "No effusion. Nodule in the lingula.",
        "No effusion; nodule in the lingula.",
        "No effusion\nNodule in the lingula",
        "NO EFFUSION\nNODULE IN THE LINGULA",
        "1. No effusion\n2. nodule in the lingula",
        "Pleura: no effusion  Lungs: nodule in the lingula",
        "No effusion, 5 mm nodule in the lingula.",
        "No effusion, stable nodule.",
        "No effusion, but there is a nodule.",
        "No abnormality other than a nodule.",
        "CT of the chest without intravenous contrast shows a nodule.",
        "The nodule is stable and the effusion has resolved.",
        "Nodule in the lingula, effusion not seen.",
        "Nodule with calcium absent.",
        "Nodule without calcification.",
        "A non-calcified nodule.",
        "No evidence of:\n- effusion\n\n- nodule in the lingula",
    ],
    "effusion": [
        "The effusion has partially resolved.",
        "The effusion has almost completely resolved.",
        "The effusion has not resolved.",
        "Near-complete resolution of the effusion.",
        "Effusion: small, left.",
        "No pneumothorax, bilateral effusions.",
        "No pneumothorax after drainage of a large effusion.",
        "The effusion has resolved on the left but persists on the right.",
        "Effusion: small  Pneumothorax: none",
        "The pneumothorax has resolved and a small effusion remains.",
    ],
}


def cases(table):
    return [(phrase, text) for phrase, texts in table.items() for text in texts]


@pytest.mark.parametrize(("phrase", "text"), cases(NEGATED))
def test_a_denied_finding_is_negated(phrase, text):
    assert senses(phrase, text) == ["negated"]


@pytest.mark.parametrize(("phrase", "text"), cases(AFFIRMED))
def test_a_finding_that_is_there_or_may_be_is_affirmed(phrase, text):
    assert senses(phrase, text) == ["affirmed"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CLINICAL HISTORY: Evaluate for nodule.\nFINDINGS: No nodule.", ["history", "negated"]),
        ("Indication:\nCough.\nKnown nodule.\n\nFindings:\nA nodule.", ["history", "affirmed"]),
        ("History: nodule? Findings: a nodule.", ["history", "affirmed"]),
        ("Reason for exam: nodule\nA nodule.\nImpression: nodule.", ["history", *["affirmed"] * 2]),
        ("History: cough. A nodule in the lingula.", ["affirmed"]),
        ("History:\nFindings: A nodule.", ["affirmed"]),
        ("Nodules: No suspicious nodules.", ["negated", "negated"]),
        ("Nodules: No change in the nodules.", ["affirmed", "affirmed"]),
    ],
)
def test_each_mention_has_a_sense_of_its_own(text, expected):
    assert senses("nodule", text) == expected


@pytest.mark.parametrize(
    ("phrase", "same", "others"),
    [
        ("nodules", ["Nodule", "NODULES"], ["micronodule", "nodular"]),
        ("opacity", ["opacities"], ["opacification"]),
        ("mass", ["masses"], ["massive"]),
        ("metastases", ["metastasis"], ["metastatic"]),
        ("bases", ["base"], []),
        ("pneumothorax", ["pneumothoraces"], []),
        ("bulla", ["bullae"], ["bullous"]),
        ("focus", ["foci"], ["focal"]),
        (
            "ground-glass",
            ["ground glass", "groundglass", "ground\u2011glass", "ground-\nglass"],
            [],
        ),
        ("ground glass", ["ground\n  glass"], ["ground. Glass", "background glass"]),
        ("solid nodule", ["solid nodules"], ["part-solid nodule", "subsolid nodule"]),
        ("5 mm", ["5mm", "5-mm"], ["15 mm", "1.5 mm", "5.5 mm"]),
        ("emphysem*", ["emphysema", "emphysematous"], ["empyema"]),
        ("(a+)+ [b", ["a b"], ["aa b"]),
    ],
)
def test_a_phrase_matches_its_spellings_and_no_other_word(phrase, same, others):
    for text in same:
        (hit,) = Phrase.of(phrase).hits(Prose.of(full := f"\u0130 \U0001fac1 saw {text} here"))
        assert full[hit.start : hit.end] == text
    assert not any(senses(phrase, f"I saw {text} here") for text in others)


@pytest.mark.parametrize("typed", ["", " .* ", "word " * 100])
def test_a_phrase_of_no_words_or_too_many_is_refused(typed):
    with pytest.raises(InputError, match="Give a phrase"):
        Phrase.of(typed)


ONE_LINE = [
    case
    for case in cases(NEGATED) + cases(AFFIRMED)
    if case[1].endswith(".") and ":" not in case[1]
]


@given(
    st.lists(st.sampled_from([case for case in ONE_LINE if "\n" not in case[1]])),
    st.integers(45, 90),
)
def test_neither_other_sentences_nor_wrapping_change_a_sense(chosen, width):
    texts = [text for _, text in chosen]
    for phrase in ("nodule", "pleural effusion"):
        alone = [sense for text in texts for sense in senses(phrase, text)]
        assert senses(phrase, textwrap.fill(" ".join(texts), width)) == alone


@given(st.text())
def test_every_character_keeps_its_place(text):
    assert len(Prose.of(text).plain) == len(text)


@pytest.mark.parametrize("unit", ["no nodule, a ", "nodule ", " ", "history: ", "\n", "has ", "-"])
def test_the_longest_report_of_one_repeated_word_is_read_in_seconds(unit):
    began = time.process_time()
    senses("nodule", "nodule " + unit * (30_000 // len(unit)))
    assert time.process_time() - began < 5
