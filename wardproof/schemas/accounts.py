"""Who may use the viewer."""

from typing import Literal

from pydantic import Field

from wardproof.schemas.base import Model

Role = Literal["reader", "arbiter", "analyst"]
SHORTEST_PASSWORD = 12
LONGEST_PASSWORD = 200


class Account(Model):
    """A person who may sign in to the viewer, and their roles."""

    name: str
    display_name: str
    roles: tuple[Role, ...]
    sso: str | None = Field(None, description="Who it is to the hospital's single sign-on.")
    disabled: bool = False
    demo: bool = Field(False, description="The demo made it, so it sees synthetic stays only.")


class SingleSignOn(Model):
    """The file that `viewer --sso` reads."""

    server_metadata_url: str = Field(pattern=r"^https?://\S+$")
    client_id: str
    client_secret: str
    claim: str = Field("email", description="The claim that an account's `sso` must equal.")
