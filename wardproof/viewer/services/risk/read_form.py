"""Reading a stay for sepsis."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from wardproof.annotation.consensus import onset_range
from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.catalog.session import Session
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import Call, Confidence, Round, StayAnnotation
from wardproof.viewer.services.flowsheets import Charts, charts_of
from wardproof.viewer.services.read_form import FormFields


class StayFormFields(FormFields):
    call: Call | None = None
    onset_hour: int | None = Field(None, ge=-(10**6), le=10**6)
    confidence: Confidence | None = None


class StayReadForm:
    form: ClassVar[type[FormFields]] = StayFormFields

    def __init__(self, session: Session, plan: Round) -> None:
        self._session, self._plan = session, plan

    @property
    def cohort(self) -> StayCohort:
        return self._charts.cohort

    def screen(self, case_id: str) -> dict[str, Any]:
        stay = self._charts.places[case_id]
        sheet = self._charts.flowsheet(stay)
        return {"flowsheet": sheet, "onsets": _onsets(sheet, self._charts.last_hour(stay))}

    def answer(self, form: StayFormFields, last: StayAnnotation | None) -> StayAnnotation:
        if not form.call:
            raise InputError("Choose septic, not septic or cannot tell.")
        if (onset := form.onset_hour if form.call == "septic" else None) is not None:
            first, latest = self.screen(form.case_id)["onsets"]
            if not first <= onset <= latest and not (last and last.onset_hour == onset):
                raise InputError(
                    f"Hour {onset} is outside this stay. Give one from {first} to {latest}."
                )
        elif form.call == "septic":
            raise InputError("Set the onset: choose an hour on the chart, or type it.")
        return StayAnnotation(call=form.call, onset_hour=onset, confidence=form.confidence)

    def fields(self, case_id: str, answer: StayAnnotation) -> dict[str, Any]:
        return answer.model_dump()

    @property
    def _charts(self) -> Charts:
        return charts_of(self._session, self._plan.cohort)


def _onsets(sheet: Mapping[str, Any], last_hour: int) -> list[int]:
    """The first and the last. One before anything on the chart would be a slip of the keys."""
    return [min(sheet["span"][0], 0), onset_range(last_hour)[-1]]
