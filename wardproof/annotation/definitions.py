"""The three named definitions. docs/labels.md gives each choice that their sources leave open."""

from dataclasses import dataclass

from wardproof.annotation.adult_sepsis_event import AdultSepsisEvent
from wardproof.annotation.infection import Course, InfectionRule
from wardproof.annotation.sepsis3 import Sepsis3
from wardproof.schemas.concepts import CULTURES, ROUTES, SURFACE
from wardproof.schemas.drugs import ANTIBACTERIALS, ANTIMICROBIALS

# What mimic-code's list of names does not catch.
_NOT_IN_MIMIC_CODE = (
    *("cefiderocol", "cefixime", "cefoperazone", "ceftobiprole", "doripenem", "ertapenem"),
    *("imipenem", "temocillin", "plazomicin", "delafloxacin", "eravacycline", "omadacycline"),
    *("tigecycline", "dalbavancin", "oritavancin", "teicoplanin", "telavancin", "daptomycin"),
    *("tedizolid", "colistin", "polymyxin", "fidaxomicin", "fosfomycin", "quinupristin"),
)
_MIMIC_DRUGS = (
    *(x for x in ANTIBACTERIALS if x not in _NOT_IN_MIMIC_CODE),
    *("amphotericin", "anidulafungin"),
)


@dataclass(frozen=True)
class Definition:
    """The rule, and the stays that it leaves out. Times are hours from ICU admission."""

    summary: str
    rule: Sepsis3 | AdultSepsisEvent
    shortest_stay: float | None = None
    earliest_onset: float | None = None
    last_hour: int | None = None
    youngest: float | None = None


DEFINITIONS = {
    "physionet2019": Definition(
        "Sepsis-3 as in the PhysioNet 2019 challenge: a blood culture, 72 hours of intravenous "
        "antibiotics, and a rise of 2 in SOFA. Onset is the earlier of suspicion and that rise",
        Sepsis3(
            InfectionRule(
                drugs=ANTIBACTERIALS,
                routes=("intravenous",),
                cultures=("blood",),
                rests_on="doses",
                course=Course(hours=72, gap_hours=30),
                equal_times_pair=True,
            ),
            hours="icu",
            baseline="lowest",
            hours_before=24,
            hours_after=12,
            onset="earlier",
        ),
        shortest_stay=8,
        earliest_onset=4,
        last_hour=14 * 24,
    ),
    "mimic": Definition(
        "Sepsis-3 as in mimic-code: any culture, one antibiotic started in the ICU, and a SOFA "
        "of 2 or more. Onset is the first hour with that score",
        Sepsis3(
            InfectionRule(
                drugs=_MIMIC_DRUGS,
                routes=tuple(x for x in ROUTES if x != SURFACE),
                cultures=CULTURES,
                rests_on="orders",
                course=None,
                equal_times_pair=False,
                each_culture=False,
            ),
            hours="clock",
            baseline="zero",
            hours_before=48,
            hours_after=24,
            onset="organ",
        ),
    ),
    "cdc-ase": Definition(
        "The CDC's Adult Sepsis Event: a blood culture, 4 days of new antimicrobials, and new "
        "organ dysfunction, lactate included, within 2 days of the culture. Onset is the earliest "
        "of the three",
        AdultSepsisEvent(
            InfectionRule(
                drugs=ANTIMICROBIALS,
                routes=("intravenous", "intramuscular", "enteral"),
                cultures=("blood",),
                rests_on="doses",
                course=None,
                equal_times_pair=True,
            )
        ),
        youngest=18,
    ),
}
