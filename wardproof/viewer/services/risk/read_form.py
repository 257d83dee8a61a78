"""Reading a stay for sepsis."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from wardproof.annotation.consensus import onset_range
from wardproof.catalog.cohorts import Cohort
from wardproof.catalog.session import Session
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import Answer, Call, Confidence, Round
from wardproof.viewer.services.flowsheets import Charts, charts_of
from wardproof.viewer.services.read_form import Form


class StayForm(Form):
    call: Call | None = None
    onset_hour: int | None = Field(None, ge=-(10**6), le=10**6)
    confidence: Confidence | None = None


class StayDesk:
    form: ClassVar[type[Form]] = StayForm

    def __init__(self, session: Session, plan: Round) -> None:
        self._session, self._plan = session, plan

    @property
    def cohort(self) -> Cohort:
        return self._charts.cohort

    def screen(self, case_id: str) -> dict[str, Any]:
        stay = self._charts.places[case_id]
        sheet = self._charts.flowsheet(stay)
        return {"flowsheet": sheet, "onsets": _onsets(sheet, self._charts.last_hour(stay))}

    def answer(self, form: StayForm, last: Answer | None) -> Answer:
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
        return Answer(call=form.call, onset_hour=onset, confidence=form.confidence)

    def fields(self, case_id: str, answer: Answer) -> dict[str, Any]:
        return answer.model_dump()

    @property
    def _charts(self) -> Charts:
        return charts_of(self._session, self._plan.cohort)


def _onsets(sheet: Mapping[str, Any], last_hour: int) -> list[int]:
    """The first and the last. One before anything on the chart would be a slip of the keys."""
    return [min(sheet["span"][0], 0), onset_range(last_hour)[-1]]
