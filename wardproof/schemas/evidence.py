"""`manifest.json`: what a signature vouches for, and the audit log's entries."""

import json
from typing import Any, Literal

from pydantic import ConfigDict, Field

from wardproof.schemas.base import Model


class History(Model):
    """What else this workspace has tried on the same stays."""

    other_plans: int
    other_vendor_versions: int = Field(description="Of any vendor, that this report leaves out.")
    other_runs: int = Field(description="Of the very versions in this report.")


class TestedImage(Model):
    """The vendor's image that a report tested, and the hash of its run."""

    version: str
    image_id: str | None
    run_hash: str


class Evidence(Model):
    """The signed manifest of a report: what was tested, on what, and the hash of each file."""

    model_config = ConfigDict(extra="ignore")  # so that a later version's report still verifies

    format: Literal[1] = 1
    issued: str
    software_version: str
    audience: str
    cohort_hash: str
    labels_hash: str
    plan_hash: str
    vendors: dict[str, TestedImage]
    history: History
    audit_entries: int
    audit_head: str
    copy_of: str | None = Field(None, description="The SHA-256 of the full report's manifest.")
    compared: tuple[str, ...] = Field(
        (),
        exclude_if=lambda manifests: not manifests,
        description="In a comparison, the SHA-256 of each report's manifest. The hashes above are "
        "the last report's.",
    )
    public_key: str
    files: dict[str, str] = Field({}, description="The SHA-256 of every other file.")


class AuditEntry(Model):
    """One entry of the audit log. `previous` is the hash of the entry before it."""

    number: int
    time: str
    user: str
    action: str
    details: str = Field(description="JSON, exactly as it was hashed.")
    previous: str
    hash: str

    @property
    def content(self) -> dict[str, Any]:
        """The entry's details, parsed."""
        return dict(json.loads(self.details))
