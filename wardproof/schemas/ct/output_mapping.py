"""The `output` of a nodule vendor's manifest: how to read a format that is not ours."""

import difflib
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from wardproof.schemas.base import Model
from wardproof.schemas.ct.findings import Composition, Lobe

Text = Annotated[str, Field(min_length=1, max_length=200)]
Fields = Annotated[
    tuple[Text, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
]
Meaning = Literal[Composition, Lobe, "unknown", "nodule", "not_nodule"]
_SR_SETTINGS = {"format", "files", "score", "words"}  # a structured report says the rest itself


class NoduleMapping(Model):
    """Where a nodule vendor's own format keeps each value.

    A field names a CSV column, a JSON key, or an XML attribute or element. Dots lead to one that is
    nested. In a structured report it is a concept's code, as SCHEME:VALUE.
    """

    format: Literal["csv", "json", "xml", "sr"]
    files: Text | None = Field(None, description="A glob under /output; by default *.FORMAT.")
    scan: Text | None = Field(None, description="Left out, a key or the file's path names it.")
    nodules: Text | None = Field(None, description="The list. Left out, it is the whole document.")
    centre: Fields = Field((), description="Three fields, or one that holds three numbers.")
    coordinates: Literal["lps", "ras", "voxels"] = "lps"
    first_voxel: tuple[float, float, float] | None = Field(
        None, description="The column, row and slice by which the first voxel's centre goes."
    )
    diameter: Fields = Field((), description="In millimetres: one field, or the two axes.")
    radius: Text | None = None
    score: Text | None = None
    composition: Text | None = None
    lobe: Text | None = None
    words: dict[Text, Meaning] = Field({}, description="What the vendor's own words mean.")
    unlisted: Literal["no_answer", "no_nodules"] = Field(
        "no_answer", description="What it means that a table of many scans leaves one out."
    )

    @model_validator(mode="before")
    @classmethod
    def _known(cls, fields: Any) -> Any:
        """Refuse a setting that does not exist, and suggest the nearest one."""
        if not isinstance(fields, dict):
            return fields
        for name in fields:
            if name not in cls.model_fields:
                close = difflib.get_close_matches(str(name).lower(), cls.model_fields, n=1)
                hint = close[0] if close else f"only: {', '.join(cls.model_fields)}"
                raise ValueError(f"{name} is not a setting for nodules. Use {hint}")
        return fields

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.format == "sr":
            self._check_structured_report()
        else:
            self._check_fields()
        return self

    def _check_structured_report(self) -> None:
        extra = self.model_dump(exclude_defaults=True).keys() - _SR_SETTINGS
        if extra:
            raise ValueError(f"a structured report needs no {min(extra)}; remove it")
        if self.score and ":" not in self.score:
            raise ValueError("give score as its concept's SCHEME:VALUE, such as DCM:111012")

    def _check_fields(self) -> None:
        if len(self.centre) not in (1, 3) or len(set(self.centre)) < len(self.centre):
            raise ValueError(
                "give centre as three fields, such as [x, y, z], or one that holds three numbers"
            )
        if len(self.diameter) > 2:
            raise ValueError("give diameter as one field, or as the long and short axes")
        if self.diameter and self.radius:
            raise ValueError("give only one of diameter and radius")
        if (self.coordinates == "voxels") != bool(self.first_voxel):
            raise ValueError(
                "coordinates: voxels and first_voxel, such as [0, 0, 0], need each other"
            )
        if self.format == "csv" and self.nodules:
            raise ValueError("each row of a CSV file is a nodule; remove nodules")
        if self.format == "xml" and not self.nodules:
            raise ValueError("add nodules, to name the element that holds a scan's nodules")
        if self.unlisted == "no_nodules" and not self.scan:
            raise ValueError("unlisted is for a table of many scans; add scan, or remove unlisted")
