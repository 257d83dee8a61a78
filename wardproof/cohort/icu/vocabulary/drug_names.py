"""Tell an antimicrobial or a vasopressor by the name that a pharmacy gives it."""

import re

from wardproof.schemas.drugs import ANTIMICROBIALS, VASOPRESSORS
from wardproof.schemas.mapping import TARGETS, Target

# Brands, other countries' names and short forms. Each matches from the start of a word.
_ALSO = {
    "piperacillin-tazobactam": r"piperacil.*tazo|pip\W*taz|zosyn|tazocin|tazobac\b",
    "ampicillin-sulbactam": r"ampicil.*sulb|unasyn",
    "amoxicillin-clavulanate": r"amox.*clav|augmentin",
    "ceftazidime-avibactam": r"ceftaz.*avibac|avycaz",
    "ceftolozane-tazobactam": r"ceftolozan|zerbaxa",
    "trimethoprim-sulfamethoxazole": r"sulfameth|bactrim|septra|(co\W?)?trimoxazol|smx|smz",
    "penicillin": r"\w*penicillin|bicillin|pfizerpen",
    "cefazolin": r"ancef|kefzol|cephazolin",
    "cefepime": r"maxipime",
    "ceftazidime": r"fortaz|tazicef",
    "ceftriaxone": r"rocephin",
    "cephalexin": r"cefalexin|keflex",
    "aztreonam": r"azactam",
    "ertapenem": r"invanz",
    "imipenem": r"primaxin",
    "meropenem": r"merrem|meronem",
    "gentamicin": r"gentamycin",
    "ciprofloxacin": r"cipro\b",
    "levofloxacin": r"levaquin",
    "moxifloxacin": r"avelox",
    "azithromycin": r"zithromax",
    "clindamycin": r"cleocin",
    "tigecycline": r"tygacil",
    "vancomycin": r"vanc(o|ocin)?\b",
    "daptomycin": r"cubicin",
    "linezolid": r"zyvox",
    "colistin": r"colistimethat",
    "metronidazole": r"flagyl",
    "mupirocin": r"bactroban",
    "nitrofurantoin": r"macrobid|macrodantin",
    "rifampin": r"rifampicin",
    "amphotericin": r"ambisome",
    "micafungin": r"mycamine",
    "fluconazole": r"diflucan",
    "isavuconazole": r"isavuconazonium",
    "acyclovir": r"aciclovir",
    "oseltamivir": r"tamiflu",
    "norepinephrine": r"nor\W?(epi|adrenalin)|levophed",
    "epinephrine": r"adrenalin",
    "phenylephrine": r"neo\W?synephrin",
    "vasopressin": r"vasostrict|argipressin|pitressin",
}
_NAMES = {
    name: re.compile(rf"\b({name.removesuffix('e')}|{_ALSO.get(name, name)})")
    for name in (*ANTIMICROBIALS, *VASOPRESSORS)
}
_NO_TREATMENT = re.compile(
    r"\b(level|allerg|desensiti|skin test|lock\b|placebo|placeholder|to dose|per pharmacy|racemic)"
    r"|\b(trough|peak|random)$|caine\b.*epinephrin"
)


def drug_named(text: str) -> Target | None:
    text = text.lower().replace("_", " ")
    if _NO_TREATMENT.search(text):
        return None
    return next((TARGETS[name] for name, names in _NAMES.items() if names.search(text)), None)
