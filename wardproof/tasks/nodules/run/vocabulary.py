"""What a vendor's word for a composition or a lobe means."""

import re
from collections.abc import Mapping
from typing import get_args

from wardproof.files.tables.headers import heading_key
from wardproof.schemas.ct.findings import Composition, Lobe

# "Subsolid" is not here, for it is said of both kinds that are not solid.
_USUAL = {
    **{x: x for x in (*get_args(Composition), *get_args(Lobe), "unknown")},
    **{f"{x} lobe": x for x in get_args(Lobe)},
    **dict.fromkeys(("semi-solid", "partly solid"), "part_solid"),
    **dict.fromkeys(("non-solid", "GGN", "GGO"), "ground_glass"),
    **{"RUL": "right_upper", "RML": "right_middle", "RLL": "right_lower"},
    **{"LUL": "left_upper", "LLL": "left_lower"},
}
_BY_KEY = {heading_key(word): x for word, x in _USUAL.items()}


def meaning(word: object, field: str, own: Mapping[str, str]) -> str:
    """Return our word, or "" for unknown. One that nobody has explained comes back as "?".

    The vendor's `own` may explain a word for one field only, as FIELD=WORD.
    """
    key, known = _key(word), _BY_KEY | {_key(x): y for x, y in own.items()}
    found = known.get(f"{_key(field)}={key}") or known.get(key, "?")
    return "" if found == "unknown" else found


def _key(word: object) -> str:
    """Case and spacing do not count. A class may be a number, whose sign does."""
    text = str(word).strip().removesuffix(".0")
    return heading_key(re.sub(r"-(?=\d)", "~", text))
