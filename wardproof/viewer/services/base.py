"""What a task can add to the viewer's services. A task that adds nothing still has its results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from starlette.responses import Response

from wardproof.catalog.session import Session
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import Round
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.read_form import AnyReadForm

Fields = dict[str, Any]
NOT_VALID = "That is not valid text. Remove any odd characters."


@dataclass(frozen=True)
class ApiRoute:
    """A request that a page's script makes of the server, at `/api/<path>`.

    `handle` gets the signed-in user, and the fields of the JSON body and of the path. It must
    check that the user may do this. If it raises a WardproofError, the message is the reply.
    """

    method: Literal["GET", "POST"]
    path: str
    handle: Callable[[UserContext, Fields], Response]


class TaskServices:
    """One task's services. Subclass it in the task's folder, and list that in registry.py."""

    routes: Sequence[ApiRoute] = ()

    def read_form(self, session: Session, plan: Round) -> AnyReadForm:
        """Return the form on which clinicians read the cases of a round."""
        raise InputError("The viewer has no form for reading this kind of case.")
