"""What a client may send, and how it is told of a fault."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from wardproof.schemas.ehr.agent import Action, Level

M = TypeVar("M", bound=BaseModel)
_MOST_FAULTS = 5


class Refused(Exception):
    """A request that the server turns down, with the reply that explains why.

    The episode, if there is one, is unchanged. `code` is one of OpenEnv's.
    """

    def __init__(self, message: str, code: str = "VALIDATION_ERROR", status: int = 422) -> None:
        self.status = status
        self.body = {"message": message, "code": code}


# `Reset` and `Step` are the bodies of /reset and /step. A docstring on either would be served
# in /openapi.json.
class Reset(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    seed: int | None = Field(None, ge=0, description="Picks the episode, if none is given.")
    episode_id: str | None = Field(None, max_length=255, description="Any name, for the state.")
    task: Level = "easy"
    episode: int | None = Field(None, description="From 0. /metadata says how many there are.")


class Step(BaseModel):
    action: Action


class Envelope(BaseModel):
    """A message on the WebSocket."""

    model_config = ConfigDict(extra="forbid")

    type: Literal["reset", "step", "state", "close"]
    data: dict[str, Any] = {}


def decode_json(message: str | bytes) -> Any:
    """Return the value of a JSON message, or refuse it."""
    try:
        return from_json(message, allow_inf_nan=False)
    except ValueError as error:
        raise Refused(f"Not JSON: {error}. Send one JSON object.", "INVALID_JSON", 400) from None


def parse_as(kind: type[M], fields: object) -> M:
    """Validate the fields as this kind of message, or refuse them."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        unknown = kind is Envelope and error.errors()[0]["loc"] == ("type",)
        faults = describe_faults(error)
        message = f"{faults}. Mend that and send it again; /openapi.json lists the fields."
        raise Refused(message, "UNKNOWN_TYPE" if unknown else "VALIDATION_ERROR") from None


def describe_faults(error: ValidationError) -> str:
    """Name each field and its fault, and quote no value."""
    descriptions = []
    for fault in error.errors()[:_MOST_FAULTS]:
        field = ".".join(map(str, fault["loc"]))[:80] or error.title.lower()
        problem = fault["msg"].removeprefix("Value error, ")
        descriptions.append(f"{field}: {problem}")
    return "; ".join(descriptions)
