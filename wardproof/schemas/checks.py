"""One line of a check's outcome."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckResult:
    """Whether one check passed, and the line that tells the user so."""

    passed: bool
    text: str
