"""`server` in a manifest: where an `http` vendor listens, and what passes to and from it."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wardproof.schemas.base import Model


def _checked_path(path: str) -> str:
    if not re.fullmatch(r"/[!-~]{0,255}", path):
        raise ValueError("give a path alone, such as /ping, with no host and no spaces")
    return path


def _checked_place(place: object) -> object:
    if isinstance(place, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,8}", place):
        place = int(place)  # settings are read as text
    if not ((type(place) is int and place >= 0) or (isinstance(place, str) and place)):
        raise ValueError("give a key of each prediction, or a position in it counted from 0")
    return place


UrlPath = Annotated[str, AfterValidator(_checked_path)]
Place = Annotated[int | str, BeforeValidator(_checked_place)]


class ModelServer(Model):
    port: int = Field(8080, ge=1, le=65535)
    health_path: UrlPath = "/ping"
    scoring_path: UrlPath = "/invocations"
    format: Literal["dataframe_split", "features", "instances", "csv"] = "dataframe_split"
    missing_as_nan: bool = Field(False, description="Otherwise null in JSON, and empty in CSV.")
    rows: Literal["hour", "stay"] = Field(
        "hour", description="A request holds this hour of many stays, or one stay so far."
    )
    risk: Place | None = Field(None, description="Needed if a prediction has several values.")
    alert: Place | None = None

    @model_validator(mode="after")
    def _risk_apart_from_alert(self) -> Self:
        if self.alert is not None and self.risk in (None, self.alert):
            raise ValueError("with an alert in each prediction, say under risk where its risk is")
        return self
