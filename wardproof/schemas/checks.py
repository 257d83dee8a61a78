"""One line of a check's outcome."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckResult:
    passed: bool
    text: str
