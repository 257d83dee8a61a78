"""What a local name probably means. Only drafts use these; the analyst has the last word."""

import re

from wardproof.cohort.ehr.vocabulary.fluid_names import fluid_named
from wardproof.cohort.ehr.vocabulary.measures import (
    FLOWS,
    MEASURES,
    VOLUMES,
    conversion_factor,
    unit_key,
)

_NAMES = {
    "HR": r"hr|heart ?rate|pulse( rate)?",
    "O2Sat": r"sp ?o2|o2 ?sat(uration)?s?|sats|oxygen saturation|pulse ox(imetry)?",
    "Temp": r"(body )?temp(erature)?( (c|f|celsius|fahrenheit))?",
    "SBP": r"sbp|(bp )?sys(tolic)?( (bp|blood pressure))?",
    "MAP": r"map|mbp|bp mean|mean (arterial|blood) pressure|mean bp",
    "DBP": r"dbp|(bp )?dia(stolic)?( (bp|blood pressure))?",
    "SBP/DBP": r"(ni|a)?bp|blood pressure",
    "Resp": r"rr|resp(s|irations)?|resp(iratory|iration)? rate",
    "EtCO2": r"etco2|end tidal co2",
    "BaseExcess": r"be|base ?excess",
    "HCO3": r"hco3|bicarb(onate)?",
    "FiO2": r"fio2|inspired (o2|oxygen)( fraction)?",
    "pH": r"ph",
    "PaCO2": r"pa?co2",
    "SaO2": r"sao2",
    "AST": r"ast( sgot)?|sgot|aspartate aminotransferase",
    "BUN": r"bun|urea nitrogen",
    "Alkalinephos": r"alp|alk(aline)? ?phos(phatase)?",
    "Calcium": r"(total )?(ca|calcium)( total)?",
    "Chloride": r"cl|chloride",
    "Creatinine": r"cr|creat?|creatinine",
    "Bilirubin_direct": r"(direct|conjugated) bili(rubin)?|bili(rubin)? (direct|conjugated)",
    "Glucose": r"glu(c|cose)?",
    "Lactate": r"lac(t|tate)?|lactic acid",
    "Magnesium": r"mg|magnesium",
    "Phosphate": r"phos(phate|phorus)?|po4",
    "Potassium": r"k|potassium",
    "Bilirubin_total": r"(t ?|total )?bili(rubin)?( total)?",
    "TroponinI": r"(hs )?(trop(onin)? ?i|c?tni)",
    "Hct": r"hct|ha?ematocrit",
    "Hgb": r"hg?b|ha?emoglobin",
    "PTT": r"a?ptt|partial thromboplastin time",
    "WBC": r"(wbc|wcc|white (blood )?cells?|leu[ck]ocytes?)( count)?",
    "Fibrinogen": r"fibrinogen",
    "Platelets": r"(plts?|platelets?)( count)?",
    "PaO2": r"pa?o2",
    "GCS": r"(gcs|glasgow coma (scale|score))( total| score)?",
    "GCS_eye": r"(gcs )?eyes?( opening)?|gcs e",
    "GCS_verbal": r"(gcs |best )?verbal( response)?|gcs v",
    "GCS_motor": r"(gcs |best )?motor( response)?|gcs m",
    "Urine": r"urine( output| out| volume)?|uop?",
    "O2Flow": r"(o2|oxygen) ?flow( rate)?",
    "eGFR": r"e?gfr",
    "Weight": r"(body )?weight",
    "OxygenDevice": r"(o2|oxygen) ?(delivery|device|delivery device|therapy)",
    "VentilatorMode": r"vent(ilator|ilation)? ?mode",
    "CodeStatus": r"code ?status",
    "blood culture": r"blood cultures?|culture blood",
}
_OF_BLOOD = r"\b(serum|plasma|whole blood|poc|level|art(erial)?|abg|bld)\b"


def suggest_target(name: str) -> str | None:
    """Return a target such as `Temp in F` for a name such as `Temperature (°F)`."""
    if "+" in name and re.match(r"(?i)\W*ca", name):  # Ca++ is ionised
        return None
    stem, bracketed = re.fullmatch(r"(.*?)(?:[(\[](.*)[)\]]\s*)?", name, re.S).groups("")  # type: ignore[union-attr]
    fluid = fluid_named(name) or fluid_named(stem)
    if fluid:
        if unit_key(bracketed) in (*VOLUMES, *FLOWS):
            return f"{fluid.detail} in {bracketed}"
        return fluid.detail if fluid_named(name) else None
    # The unit may be in brackets, or be the last word.
    *others, last = re.split(r"[ _]", stem.strip())

    for text, unit in ((stem, bracketed), (" ".join(others), last)):
        target = _target_named(text)
        if not target:
            continue
        if target == "O2Sat" and re.search(r"(?i)\b(art|abg)", name):
            target = "SaO2"
        measure = MEASURES.get(target) if target != "pH" else None  # pH_U is urine's
        if measure and unit_key(unit) and conversion_factor(measure, unit_key(unit)):
            return f"{target} in {unit}"
        # What is in brackets may make it another test, as in Creatinine (urine).
        if not re.sub(_OF_BLOOD, "", unit.lower()).strip() or unit_key(unit) == "mmhg":
            return target
    return None


def _target_named(text: str) -> str | None:
    """Return the target that a whole text names, but for words such as `serum`."""
    spaced = re.sub(r"[\W_]+", " ", text.lower())
    plain = " ".join(re.sub(_OF_BLOOD, " ", spaced).split())
    return next((target for target, names in _NAMES.items() if re.fullmatch(names, plain)), None)
