"""Negation against the NegEx test kit, which a physician labelled for Wendy Chapman's group.

Rules may be tuned on the even half only. No row of the odd half may be printed or read.
"""

import csv
import hashlib

from sklearn.metrics import confusion_matrix, f1_score

from tests.support import real_data
from wardproof.annotation.radiology_reports.phrases import Phrase
from wardproof.annotation.radiology_reports.soft_labels import Corpus
from wardproof.schemas.ct.selection import RadiologyReport

PUBLISHED_F1 = 0.946


def held_out():
    """Yield the truth and our answer. A condition that is not found counts as not negated."""
    kit = real_data("reports", "github.com/chapmanbe/negex") / "negex_test_kit.tsv"
    with kit.open(newline="") as file:
        for _, condition, sentence, label in csv.reader(file, delimiter="\t"):
            sentence = " ".join(sentence.lower().split())
            if hashlib.sha256(sentence.encode()).digest()[0] % 2:
                senses = Corpus([RadiologyReport("", sentence)]).senses([Phrase.of(condition)])
                yield label.strip() == "Negated", senses.get(0) == "negated"


def test_the_held_out_half_reaches_the_published_f1():
    reference, ours = zip(*held_out(), strict=True)
    f1 = f1_score(reference, ours)
    counts = confusion_matrix(reference, ours).ravel()
    print(f"F1 {f1:.3f}; TN, FP, FN, TP: {counts}")
    assert counts.sum() == 1174
    assert f1 >= PUBLISHED_F1
