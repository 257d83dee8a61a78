"""`server` in a manifest: where an `http` vendor listens, and what passes to and from it."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wardproof.schemas.base import Model


def _checked_path(path: str) -> str:
    if not re.fullmatch(r"/[!-~]{0,255}", path):
        raise ValueError("give a path alone, such as /ping, with no host and no spaces")
    return path


def _checked_key_or_index(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,8}", value):
        value = int(value)  # settings are read as text
    is_index = type(value) is int and value >= 0
    is_key = isinstance(value, str) and value != ""
    if not (is_index or is_key):
        raise ValueError("give a key of each prediction, or a position in it counted from 0")
    return value


UrlPath = Annotated[str, AfterValidator(_checked_path)]
KeyOrIndex = Annotated[int | str, BeforeValidator(_checked_key_or_index)]


class ModelServer(Model):
    """How to reach an `http` vendor's server, and the shape of its requests and replies."""

    port: int = Field(8080, ge=1, le=65535)
    health_path: UrlPath = "/ping"
    scoring_path: UrlPath = "/invocations"
    format: Literal["dataframe_split", "features", "instances", "csv"] = "dataframe_split"
    missing_as_nan: bool = Field(False, description="Otherwise null in JSON, and empty in CSV.")
    rows: Literal["hour", "stay"] = Field(
        "hour", description="A request holds this hour of many stays, or one stay so far."
    )
    risk: KeyOrIndex | None = Field(None, description="Needed if a prediction has several values.")
    alert: KeyOrIndex | None = None

    @model_validator(mode="after")
    def _risk_apart_from_alert(self) -> Self:
        if self.alert is not None and self.risk in (None, self.alert):
            raise ValueError("with an alert in each prediction, say under risk where its risk is")
        return self
