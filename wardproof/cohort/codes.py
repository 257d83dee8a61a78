"""The random codes that stand for patients and cases."""

import secrets

SYNTHETIC = "synthetic-"  # before the ids of invented patients, so that they stay marked
_LETTERS = "bcdfghjkmnpqrstvwxz"


def random_codes(prefix: str, count: int) -> list[str]:
    codes: dict[str, None] = {}
    while len(codes) < count:
        codes[f"{prefix}-" + "".join(secrets.choice(_LETTERS) for _ in range(10))] = None
    return list(codes)
