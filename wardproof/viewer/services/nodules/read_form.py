"""Reading a scan for nodules. A browser marks voxels, and an answer is in patient coordinates."""

from collections.abc import Mapping, Sequence
from math import dist
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from wardproof.annotation.ct.sides import SIDES, Midline
from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.catalog.session import Session
from wardproof.schemas.base import Floats, Model, Name
from wardproof.schemas.ct.annotations import (
    COMPOSITION,
    MOST_MARKS,
    PART_SOLID,
    Axes,
    Mark,
    Question,
    ScanAnnotation,
    Unusable,
)
from wardproof.schemas.ct.series import Grid
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import Round
from wardproof.viewer.services.ct_images import Images, images_of
from wardproof.viewer.services.read_form import FormFields

_Place = Annotated[float, Field(ge=-(10**6), le=10**6)]
_Ends = tuple[tuple[_Place, _Place], tuple[_Place, _Place]]
_DECIMALS = 3  # of a pixel, as in the viewer's calipers.js
_ROUNDING_MM = 0.01
_MOST_COSINE = 0.05  # three degrees off a right angle


class DrawnAxes(Model):
    """The ends of the axes, each a column and a row."""

    slice: int = Field(ge=-(10**6), le=10**6)
    long: _Ends
    short: _Ends | None = None


class DrawnMark(Model):
    whole: DrawnAxes
    solid: DrawnAxes | None = None
    attributes: dict[Name, Name] = {}


class ScanFormFields(FormFields):
    marks: tuple[DrawnMark, ...] = Field((), max_length=MOST_MARKS)
    no_nodule: bool = False
    unusable: Unusable | None = None


class ScanReadForm:
    form: ClassVar[type[FormFields]] = ScanFormFields

    def __init__(self, session: Session, plan: Round) -> None:
        self._session, self._plan = session, plan
        self._questions = plan.form.questions if plan.form else ()

    @property
    def cohort(self) -> ScanCohort:
        return self._images.cohort

    def screen(self, case_id: str) -> dict[str, Any]:
        midline, slices = self._images.midline(case_id), self._images.grid(case_id).slices
        return {
            "scan": self._images.scan(case_id),
            # A browser measures from each slice's first pixel.
            "midline": [midline.x - x.position[0] for x in slices],
            "either_side": midline.margin,
            # As pairs, because a browser would reorder keys that are numbers.
            "questions": [
                x.model_dump()
                | {"options": list(x.options.items()), "sides": dict(SIDES.get(x.name, {}))}
                for x in self._questions
            ],
            "part_solid": [COMPOSITION, PART_SOLID],
            "most_marks": MOST_MARKS,
        }

    def answer(self, form: ScanFormFields, last: ScanAnnotation | None) -> ScanAnnotation:
        if not (form.marks or form.unusable or form.no_nodule):
            raise InputError("Mark a nodule, choose No nodule, or exclude the scan.")
        if form.no_nodule and (form.marks or form.unusable):
            raise InputError("No nodule is for a usable scan with no marks. Choose one answer.")
        grid, marks = self._images.grid(form.case_id), []
        for number, drawn in enumerate(form.marks, 1):
            try:
                marks.append(_mark(drawn, grid, self._questions))
                _check_side(marks[-1], self._images.midline(form.case_id), self._questions)
            except InputError as error:
                raise InputError(f"Nodule {number}: {error}") from None
        return ScanAnnotation(marks=tuple(marks), unusable=form.unusable)

    def fields(self, case_id: str, answer: ScanAnnotation) -> dict[str, Any]:
        grid = self._images.grid(case_id)
        marks = [
            x.model_dump(include={"attributes"})
            | {"whole": _drawn(x.whole, grid), "solid": _drawn(x.solid, grid)}
            for x in answer.marks
        ]
        no_nodule = not (marks or answer.unusable)
        return {"marks": marks, "no_nodule": no_nodule, "unusable": answer.unusable}

    @property
    def _images(self) -> Images:
        return images_of(self._session, self._plan.cohort)


def _mark(drawn: DrawnMark, grid: Grid, questions: Sequence[Question]) -> Mark:
    whole = _axes(drawn.whole, grid, "its")
    solid = _axes(drawn.solid, grid, "the solid part's") if drawn.solid else None
    if (drawn.attributes.get(COMPOSITION) == PART_SOLID) != bool(solid):
        raise InputError(
            "only a part-solid nodule has a solid part. Change its composition."
            if solid
            else "it is part-solid, so measure its solid part too."
        )
    if solid:
        length, gap = dist(*whole.long), float(np.linalg.norm(grid.steps[2]))
        if max(solid.mean - whole.mean, dist(*solid.long) - length) > _ROUNDING_MM:
            raise InputError("the solid part is larger than the whole. Correct one of them.")
        if dist(_centre(solid), _centre(whole)) > length / 2 + gap:
            raise InputError("the solid part lies outside it. Measure it again.")
    attributes = _attributes(drawn.attributes, questions)
    return Mark(centre=_centre(whole).tolist(), whole=whole, solid=solid, attributes=attributes)


def _check_side(mark: Mark, midline: Midline, questions: Sequence[Question]) -> None:
    """Refuse an answer that names the other side from the mark, or from another answer."""
    side, named = midline.side_of(mark.centre[0]), {}
    for question in questions:
        answer = mark.attributes.get(question.name, "")
        if said := SIDES.get(question.name, {}).get(answer):
            named[said] = f"{question.label} is {question.options[answer]}"
            if side and said != side:
                raise InputError(
                    f"it is on the patient's {side}, but {named[said]}. Change that answer."
                )
    if len(named) > 1:
        raise InputError(f"{', but '.join(named.values())}. Change one of them.")


def _axes(drawn: DrawnAxes, grid: Grid, whose: str) -> Axes:
    if not drawn.short:
        raise InputError(f"draw {whose} short axis.")
    pixels = np.round([*drawn.long, *drawn.short], _DECIMALS)
    ends = grid.to_patient(np.column_stack([pixels, np.full(4, drawn.slice)]))
    if not grid.holds(ends).all():
        raise InputError(f"one of {whose} axes ends outside the image. Drag that end inside.")
    ways = ends[1::2] - ends[::2]
    long, short = lengths = np.linalg.norm(ways, axis=1)
    if lengths.min() < _ROUNDING_MM:
        raise InputError(f"one of {whose} axes has no length. Draw it again.")
    if short > long + _ROUNDING_MM:
        raise InputError(f"{whose} short axis is longer than the long one. Correct one of them.")
    along = ways / lengths[:, None]
    apart = np.abs(along @ (ends[2:].mean(axis=0) - ends[:2].mean(axis=0)))
    if abs(along[0] @ along[1]) > _MOST_COSINE or (apart > lengths / 2 + 10 * _ROUNDING_MM).any():
        raise InputError(f"{whose} axes do not cross at a right angle. Draw the short one again.")
    return Axes(long=ends[:2].tolist(), short=ends[2:].tolist())


def _centre(axes: Axes) -> Floats:
    centre: Floats = np.mean([*axes.long, *axes.short], axis=0)
    return centre


def _attributes(given: Mapping[str, str], questions: Sequence[Question]) -> dict[str, str]:
    if unasked := sorted(given.keys() - {x.name for x in questions}):
        raise InputError(f"this round does not ask for {unasked[0]}. Leave it out.")
    for question in questions:
        answered = question.name in given
        if (question.required or answered) and given.get(question.name) not in question.options:
            raise InputError(f"choose one of the answers to {question.label}.")
    return {x.name: given[x.name] for x in questions if x.name in given}


def _drawn(axes: Axes | None, grid: Grid) -> dict[str, Any] | None:
    if not axes:
        return None
    voxels = grid.to_voxels([*axes.long, *axes.short])
    pixels = voxels[:, :2].round(_DECIMALS).tolist()
    return {"slice": round(voxels[0, 2]), "long": pixels[:2], "short": pixels[2:]}
