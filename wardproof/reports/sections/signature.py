"""What the signature binds, and the block that people sign."""

from collections.abc import Iterator

from wardproof.reports import blocks as b
from wardproof.reports.blocks import Block, Cell
from wardproof.reports.first_page import describe_attempts
from wardproof.reports.signing import fingerprint
from wardproof.schemas.evidence import Evidence
from wardproof.schemas.privacy import SMALL_CELL

_SUPPRESSED = (
    f"It has no row-level results. Figures are rounded, and those that rest on {SMALL_CELL} are "
    "withheld, with any from which they could be worked out. That is the cell size of the "
    "suppression policy of the US Centers for Medicare & Medicaid Services."
)
_COPIES = {"anyone": _SUPPRESSED, "vendor": f"It holds one vendor and any baselines. {_SUPPRESSED}"}


def blocks(evidence: Evidence) -> Iterator[Block]:
    """Yield the section on evidence and sign-off."""
    yield b.section("record", "Evidence and sign-off")
    yield b.paragraph(
        "The file manifest.json, beside this PDF, lists the SHA-256 of every file of the report "
        "and all that is below. It is signed with Ed25519. To check it, run wardproof verify on "
        "the folder, with --key and the hospital's public key; that needs no network and no "
        "workspace. A PDF that has been parted from its folder proves nothing."
    )
    yield b.terms(_facts(evidence))
    yield b.paragraph(
        f"The plan was hashed and logged before scoring. {describe_attempts(evidence)} These "
        "counts come from "
        "this workspace's audit log, which cannot know of attempts made elsewhere.",
        lead="What else was tried.",
    )
    yield b.together(
        b.heading("Sign-off"),
        b.paragraph(
            "We have read this report and its limitations. It records a retrospective test at this "
            "hospital, and is no regulatory approval, clearance or certification of any model."
        ),
        b.paragraph(
            "☐ adopt · ☐ trial in silent mode · ☐ ask for more evidence · ☐ reject",
            lead="Decision:",
        ),
        b.signatures(["Medical director", "Statistician", "Compliance officer"]),
    )


def _facts(evidence: Evidence) -> Iterator[tuple[str, Cell]]:
    yield "Issued", f"{evidence.issued}, by this machine's clock"
    yield "Software", f"wardproof {evidence.software_version}"
    yield "Signing key", b.code(fingerprint(evidence.public_key))
    yield "Cohort", b.code(evidence.cohort_hash)
    yield "Labels", b.code(evidence.labels_hash)
    yield "Plan", b.code(evidence.plan_hash)
    for name, vendor in evidence.vendors.items():
        yield f"Image of {name}", b.code(vendor.image_id or "none")
        yield f"Run of {name}", b.code(vendor.run_hash)
    yield f"Audit log, entry {evidence.audit_entries}", b.code(evidence.audit_head)
    if evidence.copy_of:
        yield "Full report's manifest", b.code(evidence.copy_of)
        yield "This copy", _COPIES[evidence.audience]
