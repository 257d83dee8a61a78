"""Invented reports of chest CT, for the demo."""

import random

from wardproof.schemas.ct.selection import RadiologyReport

_HISTORIES = (
    "Cough. Evaluate for nodule.",
    "Former smoker, screening.",
    "Follow-up of a pulmonary nodule.",
    "Breathlessness. Pleural effusion?",
)
_LOBES = ("right upper", "right middle", "right lower", "left upper", "left lower")
_KINDS = ("solid", "solid", "part-solid", "ground-glass")
# Each finding's share of reports, then ways to state it and ways to deny it.
_FINDINGS = (
    (
        0.6,
        (
            "There is a {size} mm {kind} nodule in the {lobe} lobe.",
            "No change in the {size} mm {kind} nodule in the {lobe} lobe.",
            "Several {kind} nodules, the largest {size} mm, in the {lobe} lobe.",
        ),
        ("No pulmonary nodule or mass.", "The {lobe} lobe nodule has resolved."),
    ),
    (
        0.1,
        ("Consolidation in the {lobe} lobe.", "Early consolidation cannot be excluded."),
        ("No ground-glass opacity, consolidation or cavity.", "Consolidation: none."),
    ),
    (0.15, ("Moderate emphysema.", "Mild emphysematous change."), ("No emphysema.", "")),
    (0.05, ("Changes after {lobe} lobectomy.",), ("The airways are patent.",)),
    (
        0.12,
        ("Moderate left pleural effusion.", "The pleural effusions have partially resolved."),
        ("No pleural effusion or pneumothorax.", "Pleural effusion: none."),
    ),
)


def synthetic_reports(count: int, *, seed: int) -> list[RadiologyReport]:
    """Invent reports, with accession numbers from synthetic-0001.

    Some patients have several studies.
    """
    rng = random.Random(seed)
    reports = []
    for number in range(1, count + 1):
        lines = [
            rng.choice(stated if rng.random() < share else denied).format(
                size=rng.randint(4, 22), kind=rng.choice(_KINDS), lobe=rng.choice(_LOBES)
            )
            for share, stated, denied in _FINDINGS
        ]
        text = (
            "SYNTHETIC REPORT of an invented patient\n\n"
            f"CLINICAL HISTORY: {rng.choice(_HISTORIES)}\n\n"
            "TECHNIQUE: CT of the chest without contrast.\n\n"
            "FINDINGS:\n" + "\n".join(filter(None, lines))
        )
        patient = f"synthetic-p{rng.randrange(2 * count)}"
        reports.append(RadiologyReport(f"synthetic-{number:04d}", text, patient))
    return reports
