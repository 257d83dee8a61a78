"""Tell an intravenous crystalloid or colloid by its name."""

import re

from wardproof.schemas.ehr.mapping import TARGETS, Target

_KINDS = {
    "colloid": r"\b(albumin(?=.*\d ?%)|h(eta|ydroxyethyl ?)starch|hespan|hextend|voluven"
    r"|gelofusine?|dextran|colloids?)\b",
    "crystalloid": r"\b(sodium chloride|nacl|(normal )?saline|(d5 ?)?(1/2 ?)?ns|(d5 ?)?lr"
    r"|ringer'?s?|hartmann'?s?|(compound )?sodium lactate|plasma.?lyte( a)?|normosol( r)?"
    r"|isolyte( s)?|crystalloids?|(iv|intravenous) fluids?|fluid bolus)\b",
}
# All else that the name of a plain bag may hold. Any other word is an additive, or another use.
_PLAIN = re.compile(
    r"[\d\W]+|\b(i\.?v|intravenous|bolus|infusion|inject(ion|able)|sol(ution|n)|bag|ml|mg|l"
    r"|lactated?|acetate|human|in|and|with|dextrose|glucose|volume|intake)\b"
)
# Up to 0.9%, or 9 mg/mL. Stronger saline is given for sodium or the brain, and not for volume.
_HYPERTONIC = re.compile(r"(?<![\d.,])([1-9][\d.,]* ?%|[1-9]\d[\d.,]* ?mg)")
_SUGAR = re.compile(r"(dextrose|glucose) ?[\d.,]+ ?(%|mg)|[\d.,]+ ?% ?(dextrose|glucose)")


def fluid_named(text: str) -> Target | None:
    """Return the kind of fluid that a name stands for.

    Return None for a flush, dextrose water, strong saline, or a fluid with a drug in it.
    """
    text = re.sub(r"(?<=\d)(?=ml\b|l\b)|_", " ", text.lower())
    kind = next((kind for kind, names in _KINDS.items() if re.search(names, text)), None)
    if not kind:
        return None
    beside_the_fluid = re.sub("|".join(_KINDS.values()), " ", text)
    if _PLAIN.sub("", beside_the_fluid):
        return None
    if kind == "crystalloid" and _HYPERTONIC.search(_SUGAR.sub("", text)):
        return None
    return TARGETS[kind]
