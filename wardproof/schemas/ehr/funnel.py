"""How a definition of sepsis came to its count, and why that count may not be believable."""

from pydantic import Field

from wardproof.schemas.base import Model

STEPS = ("cultured", "treated", "paired", "long_enough", "organ_rise")


class Funnel(Model):
    """Of all a cohort's stays, those that meet each step and every step before it."""

    stays: int
    cultured: int
    treated: int
    paired: int
    long_enough: int
    organ_rise: int
    septic: int = Field(description="Those neither excluded, nor too late to label an hour.")
    treated_without_culture: int = Field(description="These are in no step.")
    meanings: dict[str, str] = Field(description="What the definition asks for at each step.")


class LabelWarning(Model):
    """A sign that the export, and not the patients, decided the labels."""

    kind: str
    finding: str
    stays: int | None = Field(description="How many stays it is true of. Null in a copy.")
    of: int | None
    advice: str
