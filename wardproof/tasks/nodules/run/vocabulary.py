"""What a vendor's word for a composition or a lobe means."""

import re
from collections.abc import Mapping
from typing import get_args

from wardproof.files.tables.headers import heading_key
from wardproof.schemas.ct.findings import Composition, Lobe

# "Subsolid" is not here, for it is said of both kinds that are not solid.
_USUAL = {
    **{word: word for word in (*get_args(Composition), *get_args(Lobe), "unknown")},
    **{f"{lobe} lobe": lobe for lobe in get_args(Lobe)},
    **dict.fromkeys(("semi-solid", "partly solid"), "part_solid"),
    **dict.fromkeys(("non-solid", "GGN", "GGO"), "ground_glass"),
    "RUL": "right_upper",
    "RML": "right_middle",
    "RLL": "right_lower",
    "LUL": "left_upper",
    "LLL": "left_lower",
}
_BY_KEY = {heading_key(word): standard for word, standard in _USUAL.items()}


def meaning(word: object, field: str, vendor_words: Mapping[str, str]) -> str:
    """Return our word, or "" for unknown. One that nobody has explained comes back as "?".

    `vendor_words` may explain a word for one field only, as FIELD=WORD.
    """
    known = _BY_KEY | {_key(theirs): ours for theirs, ours in vendor_words.items()}
    key = _key(word)
    standard = known.get(f"{_key(field)}={key}") or known.get(key, "?")
    return "" if standard == "unknown" else standard


def _key(word: object) -> str:
    """Return a word without its case and spacing. A class may be a number, whose sign is kept."""
    text = str(word).strip().removesuffix(".0")
    return heading_key(re.sub(r"-(?=\d)", "~", text))
