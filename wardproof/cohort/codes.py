"""The random codes that stand for patients and cases."""

import secrets

SYNTHETIC = "synthetic-"  # before the ids of invented patients, so that they stay marked
# No digits, so that a code never looks like a record number or a date. No vowels, so no names.
_LETTERS = "bcdfghjkmnpqrstvwxz"


def random_codes(prefix: str, count: int) -> list[str]:
    codes: dict[str, None] = {}
    while len(codes) < count:
        codes[f"{prefix}-" + "".join(secrets.choice(_LETTERS) for _ in range(10))] = None
    return list(codes)
