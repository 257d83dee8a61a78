"""What a container may use: the operator's policy, and the lower limits a vendor may ask for."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from wardproof.schemas.base import Model

_BYTES = {"t": 2**40, "g": 2**30, "m": 2**20, "k": 2**10, "": 1}
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}


def _quantity(units: Mapping[str, int], suffix: str, example: str) -> BeforeValidator:
    """Return a validator that reads a number and a unit, such as 512m, into the smallest unit."""

    def parse(value: object) -> object:
        if not isinstance(value, str):
            return value
        match = re.fullmatch(rf"(\d{{1,15}}(?:\.\d+)?) *([a-z]??)(?:{suffix})?", value.lower())
        if not match or match[2] not in units:
            raise ValueError(f"write a number and a unit, such as {example}")
        return round(float(match[1]) * units[match[2]])

    return BeforeValidator(parse)


Size = Annotated[int, _quantity(_BYTES, "i?b|i", "512m or 12g"), Field(ge=2**20)]
Memory = Annotated[Size, Field(ge=16 * 2**20)]
Duration = Annotated[
    int, _quantity(_SECONDS, "ec(?:ond)?s?|in(?:ute)?s?|ours?|ays?", "90s or 24h"), Field(ge=1)
]
Cpus = Annotated[float, Field(ge=0.01)]
Processes = Annotated[int, Field(ge=8)]


def _gpus(value: object) -> object:
    """Read the GPUs to grant: all of them, a number of them, or a list of devices."""
    if value == "all" or (type(value) is int and value >= 0):
        return value
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,3}", value):
        return int(value)
    if isinstance(value, list | tuple) and all(
        type(device) in (int, str) and re.fullmatch(r"\w[\w:/-]{0,99}", str(device), re.ASCII)
        for device in value
    ):
        return tuple(map(str, value)) or 0
    raise ValueError("write all, how many, or a list of their indexes or UUIDs, such as [0]")


Gpus = Annotated[Literal["all"] | int | tuple[str, ...], BeforeValidator(_gpus)]


class Limits(Model):
    """The limits on each container. Sizes are bytes and times are seconds."""

    cpus: Cpus = 2
    memory: Memory = 12 * 2**30
    timeout: Duration = 24 * 3600
    stall: Duration = Field(600, description="The longest wait for a reply or a sign of work.")
    processes: Processes = 512
    scratch: Size = Field(2**30, description="The size of /tmp.")
    output: Size = Field(256 * 2**20, description="The size of /output, and of all it prints.")

    def as_text(self, field: str) -> str:
        """Return one limit as a person would type it."""
        value = getattr(self, field)
        if field in ("cpus", "processes"):
            return f"{value:g}"
        units = _SECONDS if field in ("timeout", "stall") else _BYTES
        # Take the largest unit that divides the value. Days are written as hours.
        unit = next(name for name, size in units.items() if value % size == 0 and name != "d")
        return f"{value // units[unit]}{unit}"

    def looser_than(self, other: "Limits") -> list[str]:
        """Name the limits that are looser than `other`'s."""
        return [name for name in Limits.model_fields if getattr(self, name) > getattr(other, name)]


class RequestedLimits(Model):
    """A manifest's limits. Each may only lower the operator's."""

    cpus: Cpus | None = None
    memory: Memory | None = None
    timeout: Duration | None = None
    stall: Duration | None = None
    processes: Processes | None = None
    scratch: Size | None = None
    output: Size | None = None


class SandboxPolicy(Model):
    """`sandbox.yaml` in the workspace: the only place where a protection can be relaxed."""

    limits: Limits = Limits()
    writable_root: bool = False
    root_user: bool = False
    new_privileges: bool = False
    capabilities: tuple[Annotated[str, Field(pattern=r"^[A-Z_]+$")], ...] = ()
    gpus: Gpus = 0
    runtime: str | None = Field(None, pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")

    @model_validator(mode="before")
    @classmethod
    def _no_network(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and any(key.startswith("network") for key in fields):
            raise ValueError("the network cannot be turned on for a vendor; remove that line")
        return fields

    def lowered(self, requested: RequestedLimits) -> "SandboxPolicy":
        """Return this policy with each limit lowered to the vendor's, where that is lower."""
        lower = {
            name: min(value, getattr(self.limits, name))
            for name, value in requested.model_dump(exclude_none=True).items()
        }
        return self.model_copy(update={"limits": self.limits.model_copy(update=lower)})

    def relaxations(self) -> list[str]:
        """Say in words how this policy is looser than the default."""
        default = Limits()
        gpus = f"device {', '.join(self.gpus)}" if isinstance(self.gpus, tuple) else self.gpus
        switches = {
            "writable root file system": self.writable_root,
            "runs as root": self.root_user,
            "may gain privileges": self.new_privileges,
            f"capabilities {', '.join(self.capabilities)}": bool(self.capabilities),
            f"GPUs granted ({gpus})": bool(self.gpus),
        }
        switched_on = [text for text, is_on in switches.items() if is_on]
        raised = [
            f"{name} raised from {default.as_text(name)} to {self.limits.as_text(name)}"
            for name in self.limits.looser_than(default)
        ]
        return switched_on + raised
