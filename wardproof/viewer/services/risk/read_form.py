"""Reading a stay for sepsis."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from wardproof.annotation.consensus import onset_range
from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import Call, Confidence, StayAnnotation
from wardproof.viewer.services.flowsheets import Flowsheets, flowsheets_of
from wardproof.viewer.services.read_form import FormFields, ReadForm


class StayFormFields(FormFields):
    """What a reader has filled in so far about a stay."""

    call: Call | None = None
    onset_hour: int | None = Field(None, ge=-(10**6), le=10**6)
    confidence: Confidence | None = None


class StayReadForm(ReadForm[StayFormFields, StayAnnotation]):
    """Shows a stay's flowsheet, and asks whether and when sepsis began."""

    fields = StayFormFields

    @property
    def cohort(self) -> StayCohort:
        return self._flowsheets.cohort

    def screen(self, case_id: str) -> dict[str, Any]:
        stay = self._flowsheets.index_of[case_id]
        sheet = self._flowsheets.flowsheet(stay)
        last_hour = self._flowsheets.last_hour(stay)
        return {"flowsheet": sheet, "onsets": _onset_limits(sheet, last_hour)}

    def to_answer(self, form: StayFormFields, previous: StayAnnotation | None) -> StayAnnotation:
        if not form.call:
            raise InputError("Choose septic, not septic or cannot tell.")
        if form.call != "septic":
            return StayAnnotation(call=form.call, onset_hour=None, confidence=form.confidence)
        onset = form.onset_hour
        if onset is None:
            raise InputError("Set the onset: choose an hour on the chart, or type it.")
        earliest, latest = self.screen(form.case_id)["onsets"]
        unchanged = previous and previous.onset_hour == onset
        if not earliest <= onset <= latest and not unchanged:
            raise InputError(
                f"Hour {onset} is outside this stay. Give one from {earliest} to {latest}."
            )
        return StayAnnotation(call=form.call, onset_hour=onset, confidence=form.confidence)

    def to_fields(self, case_id: str, answer: StayAnnotation) -> dict[str, Any]:
        return answer.model_dump()

    @property
    def _flowsheets(self) -> Flowsheets:
        return flowsheets_of(self.session, self.plan.cohort)


def _onset_limits(sheet: Mapping[str, Any], last_hour: int) -> list[int]:
    """Return the earliest and the latest onset that a reader may give.

    One before anything on the chart would be a slip of the keys.
    """
    return [min(sheet["span"][0], 0), onset_range(last_hour)[-1]]
