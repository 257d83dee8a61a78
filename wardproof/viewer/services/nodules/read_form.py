"""Reading a scan for nodules. A browser marks voxels, and an answer is in patient coordinates."""

from collections.abc import Mapping, Sequence
from math import dist
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from wardproof.annotation.ct.sides import SIDES, Midline
from wardproof.catalog.ct_cohorts import ScanCohort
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
from wardproof.viewer.services.ct_images import CohortImages, images_of
from wardproof.viewer.services.read_form import FormFields, ReadForm

_Coordinate = Annotated[float, Field(ge=-(10**6), le=10**6)]
_Ends = tuple[tuple[_Coordinate, _Coordinate], tuple[_Coordinate, _Coordinate]]
_DECIMALS = 3  # of a pixel, as in the viewer's calipers.js
_ROUNDING_MM = 0.01
_MAX_COSINE = 0.05  # three degrees off a right angle


class DrawnAxes(Model):
    """The ends of the axes, each a column and a row."""

    slice: int = Field(ge=-(10**6), le=10**6)
    long: _Ends
    short: _Ends | None = None


class DrawnMark(Model):
    """A nodule as a reader has drawn it, with the answers to the round's questions."""

    whole: DrawnAxes
    solid: DrawnAxes | None = None
    attributes: dict[Name, Name] = {}


class ScanFormFields(FormFields):
    """What a reader has filled in so far about a scan."""

    marks: tuple[DrawnMark, ...] = Field((), max_length=MOST_MARKS)
    no_nodule: bool = False
    unusable: Unusable | None = None


class ScanReadForm(ReadForm[ScanFormFields, ScanAnnotation]):
    """Shows a scan, and asks for each nodule's axes and the answers to the round's questions."""

    fields = ScanFormFields

    @property
    def cohort(self) -> ScanCohort:
        return self._images.cohort

    def screen(self, case_id: str) -> dict[str, Any]:
        midline = self._images.midline(case_id)
        slices = self._images.grid(case_id).slices
        return {
            "scan": self._images.scan(case_id),
            # A browser measures from each slice's first pixel.
            "midline": [midline.x - header.position[0] for header in slices],
            "either_side": midline.margin,
            "questions": [_question_as_json(question) for question in self._questions],
            "part_solid": [COMPOSITION, PART_SOLID],
            "most_marks": MOST_MARKS,
        }

    def to_answer(self, form: ScanFormFields, previous: ScanAnnotation | None) -> ScanAnnotation:
        if not (form.marks or form.unusable or form.no_nodule):
            raise InputError("Mark a nodule, choose No nodule, or exclude the scan.")
        if form.no_nodule and (form.marks or form.unusable):
            raise InputError("No nodule is for a usable scan with no marks. Choose one answer.")
        grid = self._images.grid(form.case_id)
        marks = []
        for number, drawn in enumerate(form.marks, 1):
            try:
                mark = _to_mark(drawn, grid, self._questions)
                _check_side(mark, self._images.midline(form.case_id), self._questions)
            except InputError as error:
                raise InputError(f"Nodule {number}: {error}") from None
            marks.append(mark)
        return ScanAnnotation(marks=tuple(marks), unusable=form.unusable)

    def to_fields(self, case_id: str, answer: ScanAnnotation) -> dict[str, Any]:
        grid = self._images.grid(case_id)
        marks = [
            mark.model_dump(include={"attributes"})
            | {"whole": _to_pixels(mark.whole, grid), "solid": _to_pixels(mark.solid, grid)}
            for mark in answer.marks
        ]
        no_nodule = not (marks or answer.unusable)
        return {"marks": marks, "no_nodule": no_nodule, "unusable": answer.unusable}

    @property
    def _images(self) -> CohortImages:
        return images_of(self.session, self.plan.cohort)

    @property
    def _questions(self) -> Sequence[Question]:
        return self.plan.form.questions if self.plan.form else ()


def _question_as_json(question: Question) -> dict[str, Any]:
    """Return a question with its options as pairs. A browser would reorder numbered keys."""
    return question.model_dump() | {
        "options": list(question.options.items()),
        "sides": dict(SIDES.get(question.name, {})),
    }


def _to_mark(drawn: DrawnMark, grid: Grid, questions: Sequence[Question]) -> Mark:
    """Check a drawn nodule, and return it in patient coordinates."""
    whole = _to_axes(drawn.whole, grid, "its")
    solid = _to_axes(drawn.solid, grid, "the solid part's") if drawn.solid else None
    is_part_solid = drawn.attributes.get(COMPOSITION) == PART_SOLID
    if solid and not is_part_solid:
        raise InputError("only a part-solid nodule has a solid part. Change its composition.")
    if is_part_solid and not solid:
        raise InputError("it is part-solid, so measure its solid part too.")
    if solid:
        length = dist(*whole.long)
        slice_gap = float(np.linalg.norm(grid.steps[2]))
        if max(solid.mean - whole.mean, dist(*solid.long) - length) > _ROUNDING_MM:
            raise InputError("the solid part is larger than the whole. Correct one of them.")
        if dist(_centre(solid), _centre(whole)) > length / 2 + slice_gap:
            raise InputError("the solid part lies outside it. Measure it again.")
    attributes = _checked_answers(drawn.attributes, questions)
    return Mark(centre=_centre(whole).tolist(), whole=whole, solid=solid, attributes=attributes)


def _check_side(mark: Mark, midline: Midline, questions: Sequence[Question]) -> None:
    """Refuse an answer that names the other side from the mark, or from another answer."""
    side = midline.side_of(mark.centre[0])
    answers_by_side = {}
    for question in questions:
        answer = mark.attributes.get(question.name, "")
        named_side = SIDES.get(question.name, {}).get(answer)
        if not named_side:
            continue
        in_words = f"{question.label} is {question.options[answer]}"
        if side and named_side != side:
            raise InputError(f"it is on the patient's {side}, but {in_words}. Change that answer.")
        answers_by_side[named_side] = in_words
    if len(answers_by_side) > 1:
        raise InputError(f"{', but '.join(answers_by_side.values())}. Change one of them.")


def _to_axes(drawn: DrawnAxes, grid: Grid, whose: str) -> Axes:
    """Check two drawn axes, and return them in patient coordinates. `whose` is for messages."""
    if not drawn.short:
        raise InputError(f"draw {whose} short axis.")
    pixels = np.round([*drawn.long, *drawn.short], _DECIMALS)
    ends = grid.to_patient(np.column_stack([pixels, np.full(4, drawn.slice)]))
    if not grid.contains(ends).all():
        raise InputError(f"one of {whose} axes ends outside the image. Drag that end inside.")
    vectors = ends[1::2] - ends[::2]
    lengths = np.linalg.norm(vectors, axis=1)
    if lengths.min() < _ROUNDING_MM:
        raise InputError(f"one of {whose} axes has no length. Draw it again.")
    long, short = lengths
    if short > long + _ROUNDING_MM:
        raise InputError(f"{whose} short axis is longer than the long one. Correct one of them.")
    directions = vectors / lengths[:, None]
    centre_offsets = np.abs(directions @ (ends[2:].mean(axis=0) - ends[:2].mean(axis=0)))
    oblique = abs(directions[0] @ directions[1]) > _MAX_COSINE
    uncrossed = (centre_offsets > lengths / 2 + 10 * _ROUNDING_MM).any()
    if oblique or uncrossed:
        raise InputError(f"{whose} axes do not cross at a right angle. Draw the short one again.")
    return Axes(long=ends[:2].tolist(), short=ends[2:].tolist())


def _centre(axes: Axes) -> Floats:
    centre: Floats = np.mean([*axes.long, *axes.short], axis=0)
    return centre


def _checked_answers(answers: Mapping[str, str], questions: Sequence[Question]) -> dict[str, str]:
    """Check the answers about one nodule, and return them in the order of the questions."""
    names = [question.name for question in questions]
    if unasked := sorted(answers.keys() - names):
        raise InputError(f"this round does not ask for {unasked[0]}. Leave it out.")
    for question in questions:
        must_be_valid = question.required or question.name in answers
        if must_be_valid and answers.get(question.name) not in question.options:
            raise InputError(f"choose one of the answers to {question.label}.")
    return {name: answers[name] for name in names if name in answers}


def _to_pixels(axes: Axes | None, grid: Grid) -> dict[str, Any] | None:
    """Return axes as the fields of a `DrawnAxes`."""
    if not axes:
        return None
    voxels = grid.to_voxels([*axes.long, *axes.short])
    pixels = voxels[:, :2].round(_DECIMALS).tolist()
    return {"slice": round(voxels[0, 2]), "long": pixels[:2], "short": pixels[2:]}
