"""The coded concepts of a structured report that are understood, each as SCHEME:VALUE."""

from collections.abc import Mapping, Sequence
from typing import get_args

from highdicom.sr import CodedConcept
from pydicom.sr._snomed_dict import mapping as snomed

from wardproof.schemas.ct.findings import Composition, Lobe

MEASUREMENTS, GROUP, FINDING, LATERALITY = "DCM:126010", "DCM:125007", "DCM:121071", "SCT:272741003"
SEGMENTS = ("DCM:121191", "DCM:121214")  # a segment of another object, or one frame of it
LENGTHS = {
    **dict.fromkeys(("SCT:103339001", "SCT:131187009"), "long"),  # long or major axis
    **dict.fromkeys(("SCT:103340004", "SCT:131188004", "SCT:131189007"), "short"),
    **dict.fromkeys(("SCT:81827009", "SCT:410668003", "RADLEX:RID50155"), "diameter"),  # or length
    "SCT:131190003": "radius",
}
MILLIMETRES = {"um": 0.001, "mm": 1, "cm": 10, "m": 1000}  # in each of UCUM's units

COMPOSITIONS, LOBES = set(get_args(Composition)), set(get_args(Lobe))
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
_MEANINGS = {code: word for word, own in _CODES.items() for code in own}


def key(concept: CodedConcept) -> str:
    return _current(f"{concept.scheme_designator}:{concept.value}")


def is_named(concept: CodedConcept, code: str) -> bool:
    return key(concept) == _current(code)


def meaning(
    concept: CodedConcept, words: Mapping[str, str], sides: Sequence[CodedConcept] = ()
) -> str:
    """Return our word for it, or "". A manifest's `words` go before the standard's codes."""
    own = next((word for code, word in words.items() if is_named(concept, code)), None)
    found = own or _MEANINGS.get(key(concept), "")
    return f"{meaning(sides[0], {})}_{found}" if sides and found in ("upper", "lower") else found


def _current(code: str) -> str:
    """SRT is the retired form of SNOMED's codes."""
    scheme, _, value = (x.strip() for x in code.upper().partition(":"))
    if scheme == "SRT" and value in snomed["SRT"]:
        return f"SCT:{snomed['SRT'][value]}"
    return f"{scheme}:{value}"
