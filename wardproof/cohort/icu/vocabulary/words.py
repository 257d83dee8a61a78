"""Sort an export's words into our few. The first pattern that a lower-case text holds wins.

Python and DuckDB both run these, so they have no look-around.
"""

import re
from collections.abc import Mapping

from wardproof.schemas.mapping import NOT_ICU

_MEDICAL, _SURGICAL = r"(micu|medical)", r"(sicu|surgical)"
_ICU = r"(icu|intensive|critical care)"
_NOT_KNOWN = r"^(u|\?|un[kb]|unknown|not (known|recorded|specified))$|unable|declin|refus"

PATTERNS = {
    "OxygenDevice": {
        "tracheostomy": r"\btrach",
        "non-invasive": r"non.?invasive|bi.?pap|cpap|\bniv\b|nippv",
        "invasive": r"endotrach|\bett?\b|^vent(ed|ilat\w*)?\b|ventilator"
        r"|^intubated|^invasive|\bimv\b",
        "high flow": r"high.?flow( nasal.*)?$|hfnc|optiflow|airvo|vapotherm",
        "room air": r"^(none|ra|air)$|room air",
        "oxygen": r"cannula|mask|breather|tent|aerosol|\bneb|oxymizer|vapomist|^(nc|nrb|oxygen)$",
        "other": r"^other|t.?piece",
    },
    "VentilatorMode": {
        "non-invasive": r"non.?invasive|\bniv\b|bi.?pap|duopap|^s/t$|avaps",
        "other": r"stand.?by|^(off|none|other|spont|cpap)$",
        "invasive": r"cmv|simv|mmv|psv|pps|prvc|aprv|apv|pcv|vcv|asv|\b(a/?c|vc|pc|ps|vs)\b|assist"
        r"|(pressure|volume) (control|support)|synchron|apnea|ambient|^invasive",
    },
    "CodeStatus": {"comfort": r"comfort|\bcmo\b", "other": r"."},
    "SpecimenType": {
        "venous": r"\b(ven|vbg|mix|cap|pvo2|pvco2|s?c?vo2)|vein",
        "arterial": r"\b(art|abg|pao2|paco2|sao2)",
        "other": r".",
    },
    "route": {
        "eye, ear or skin": r"\b(o[usd]|a[usd]|tp|top|eyes?|ears?|otic|gel|cream)\b|topical|ophth",
        "intravenous": r"\bi\.?v(pb|p)?\b|intraven|^(pb|infusion|drip|piggyback|parenteral)$",
        "intramuscular": r"\bi\.?m\b|intramusc",
        "enteral": r"\b(p\.?o|ng|og|nj|peg|[gj].?tube|tab(let)?s?|caps?(ule)?s?)\b|oral|enteral"
        r"|mouth|gastr",
        "other": r"\b(pr|ih|inh|neb|nu|nas|sc|sq|sl|td|vg|ip|it|ed|id|dwell|dialys|enema)\b|subcut"
        r"|rectal|inhal|nasal|nares|vagin|irrig|thecal|periton|sublingual|transderm",
    },
    "culture": {
        "screening": r"screen|mrsa|\bvre\b|surveillance|staph aureus swab|infection control",
        "serology": r"serolog|immunolog|antigen|antibod|\bpcr\b|^blood \((ebv|cmv|toxo|lyme|mala)",
        "fluid": r"fluid|csf|pleura|periton|ascit|bile|joint",
        "other": r"stem cell|post.?mortem|catheter tip|marrow",
        "blood": r"blood|\bbcx?\b|\bbld\b",
        "urine": r"urin|\bucx\b",
        "respiratory": r"sputum|bronch|\bbal\b|trach|respirat|throat",
        "wound": r"wound|abscess|tissue|swab",
        "stool": r"stool|fa?ec",
    },
    "care_unit": {
        NOT_ICU: r"step.?down|intermediate|non.?icu|neonat|\bnicu\b",
        "cardiac": rf"(cardi|coronary).*{_ICU}|coronary care|\b(ccu|c[vt]?icu|csru)\b",
        "neuro": rf"neuro.*{_ICU}",
        "trauma": rf"trauma.*{_ICU}|\bts?icu\b",
        "mixed": rf"\bmsicu\b|{_MEDICAL}.*(sicu|surgical.*{_ICU})|med.?surg.*{_ICU}",
        "MICU": rf"\bmicu|medical.*{_ICU}",
        "SICU": rf"\bsicu|{_SURGICAL}.*{_ICU}",
        "other ICU": r"\b[a-z]{0,3}icu(\b|\d)|\bitu\b|intensive|critical care",
    },
    "sex": {
        "female": r"^(f|female|woman)$",
        "male": r"^(m|male|man)$",
        "unknown": rf"{_NOT_KNOWN}|^(o|x|other|non.?binary|intersex|indeterminate)$",
    },
    "outcome": {
        "hospice": r"hospice|^hosp$",
        "died": r"died|dead|death|deceased|expired|^exp$",
        "transfer": r"^(acute|other|another) hospital|acute care hosp|short.term (general )?hosp"
        r"|other-hcf|transfer.*(acute|hospital)",
        "other": r"[a-z]",
    },
    "race": {
        "unknown": _NOT_KNOWN,
        "Hispanic or Latino": r"hispanic|latin",
        "Black": r"black|african",
        "White": r"white|caucasian",
        "Indigenous": r"american indian|alaska|hawaii|pacific|indigenous",
        "Asian": r"asian",
        "other": r".",
    },
}
PATTERNS["specimen"] = PATTERNS["SpecimenType"]
INTUBATED = r"\bett?\b|intubat|trach|^\d* ?t$"


class Words:
    """The mapping's own words come before the patterns."""

    def __init__(self, own: Mapping[str, Mapping[str, str]]) -> None:
        self.own = {field: {x.strip().lower(): y for x, y in own[field].items()} for field in own}

    def sort(self, field: str, text: str | None) -> str | None:
        text = (text or "").strip().lower()
        if text in self.own.get(field, ()):
            return self.own[field][text]
        patterns, text = PATTERNS.get(field, {}), text.replace("_", " ")
        return next((word for word, x in patterns.items() if re.search(x, text)), None)
