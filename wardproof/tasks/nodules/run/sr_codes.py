"""The coded concepts of a structured report that are understood, each as SCHEME:VALUE."""

from collections.abc import Mapping, Sequence
from typing import get_args

from highdicom.sr import CodedConcept
from pydicom.sr._snomed_dict import mapping as snomed

from wardproof.schemas.ct.findings import Composition, Lobe

MEASUREMENTS = "DCM:126010"
GROUP = "DCM:125007"
FINDING = "DCM:121071"
LATERALITY = "SCT:272741003"
SEGMENTS = ("DCM:121191", "DCM:121214")  # a segment of another object, or one frame of it
LENGTHS = {
    **dict.fromkeys(("SCT:103339001", "SCT:131187009"), "long"),  # long or major axis
    **dict.fromkeys(("SCT:103340004", "SCT:131188004", "SCT:131189007"), "short"),
    **dict.fromkeys(("SCT:81827009", "SCT:410668003", "RADLEX:RID50155"), "diameter"),  # or length
    "SCT:131190003": "radius",
}
MILLIMETRES = {"um": 0.001, "mm": 1, "cm": 10, "m": 1000}  # in each of UCUM's units

COMPOSITIONS = set(get_args(Composition))
LOBES = set(get_args(Lobe))
NODULES = {"nodule", *COMPOSITIONS}
_CODES = {
    "nodule": ("SCT:27925004", "RADLEX:RID3875", "RADLEX:RID50149"),
    "not_nodule": ("RADLEX:RID50154",),  # the solid part of a part-solid nodule
    "solid": ("RADLEX:RID50151",),
    "part_solid": ("RADLEX:RID50152",),
    "ground_glass": ("RADLEX:RID50153", "DCM:112120"),
    "right_upper": ("SCT:42400003", "RADLEX:RID1303"),
    "right_middle": ("SCT:72481006", "RADLEX:RID1310"),
    "right_lower": ("SCT:266005", "RADLEX:RID1315"),
    "left_upper": ("SCT:44714003", "RADLEX:RID1327"),
    "left_lower": ("SCT:41224006", "RADLEX:RID1338"),
    "upper": ("SCT:45653009",),
    "lower": ("SCT:90572001",),
    "right": ("SCT:24028007",),
    "left": ("SCT:7771000",),
}
_MEANINGS = {code: word for word, codes in _CODES.items() for code in codes}


def code_of(concept: CodedConcept) -> str:
    """Return a concept's code as SCHEME:VALUE."""
    return _normalise(f"{concept.scheme_designator}:{concept.value}")


def is_named(concept: CodedConcept, code: str) -> bool:
    """Return whether a concept has this code, in its current or its retired form."""
    return code_of(concept) == _normalise(code)


def meaning(
    concept: CodedConcept, words: Mapping[str, str], sides: Sequence[CodedConcept] = ()
) -> str:
    """Return our word for a concept, or "". A manifest's `words` go before the standard's codes.

    An upper or lower lobe takes its side from the first of `sides`.
    """
    declared = next((word for code, word in words.items() if is_named(concept, code)), None)
    word = declared or _MEANINGS.get(code_of(concept), "")
    if sides and word in ("upper", "lower"):
        return f"{meaning(sides[0], {})}_{word}"
    return word


def _normalise(code: str) -> str:
    """Return a code in upper case, with SRT, the retired form of SNOMED's codes, as SCT."""
    scheme, _, value = (part.strip() for part in code.upper().partition(":"))
    if scheme == "SRT" and value in snomed["SRT"]:
        return f"SCT:{snomed['SRT'][value]}"
    return f"{scheme}:{value}"
