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
# A name with one of these in it may not be a treatment, and is read only if the mapping says so.
_DOUBTFUL = re.compile(
    r"\b(level|allerg|desensiti|skin test|lock\b|placebo|placeholder|to dose|per pharmacy|racemic)"
    r"|\b(no|not|never|without|hold|held|stop|stopped|discontinued?|cancell?ed|refused)\b"
    r"|\b(trough|peak|random)$|caine\b.*epinephrin"
)
# All that is written beside the drug, in a name that is surely no treatment.
_NO_TREATMENT = re.compile(
    r"((trough|peak|random|levels?|serum|allergy|skin test|racemic|placeholder|pharmacy to dose"
    r"|(dosing )?per pharmacy|(antibiotic )?lock) ?)+"
)
# How the names of other antimicrobials and vasopressors are formed.
_FAMILIES = re.compile(
    r"\b(cef|ceph)(?!al(ic|gia))[a-z]{4}|(cillin|cillinam|oxacin|penem|cycline|conazole|fungin"
    r"|planin|vancin|zolid|bactam|pressin)e?\b|metaraminol|giapreza|angiotensin ii\b(?! rec)"
    r"|\b(antibiotic|antimicrobial|vasopressor)s?\b"
)
_NOT_FOR_SEPSIS = re.compile(r"desmopressin|(mi|keto|e|ter|tio|oxi)conazole|demeclocycline")
_RUN_TOGETHER = re.compile("|".join(x.removesuffix("e") for x in _NAMES))


def drug_named(text: str) -> Target | None:
    """Return the drug, if the text plainly names a treatment with it."""
    text = _plain(text)
    return None if _DOUBTFUL.search(text) else _first_drug(text)


def drug_mentioned(text: str) -> bool:
    """Say if the text has, anywhere in it, what looks like an antimicrobial or a vasopressor."""
    text = _NOT_FOR_SEPSIS.sub("", _plain(text))
    return bool(_first_drug(text) or _RUN_TOGETHER.search(text) or _FAMILIES.search(text))


def is_no_treatment(text: str) -> bool:
    """Say if the text is surely about something else, such as a drug's level in the blood."""
    text = _plain(text)
    if not (drug := _first_drug(text)):
        return False
    rest = re.sub(rf"{_NAMES[drug.detail].pattern}\w*", " ", text)
    beside = " ".join(re.findall(r"[a-z]+", rest))
    local_anaesthetic = drug.detail == "epinephrine" and re.search(r"caine\b", beside)
    return bool(local_anaesthetic or _NO_TREATMENT.fullmatch(beside))


def _plain(text: str) -> str:
    return text.lower().replace("_", " ")


def _first_drug(text: str) -> Target | None:
    return next((TARGETS[name] for name, names in _NAMES.items() if names.search(text)), None)
