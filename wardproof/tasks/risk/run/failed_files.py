"""Tell a model that cannot cope with some files from one that picks the files that it scores.

Honest programs fail on a file that is too short, too long, or lacks a measurement. Cutting a stay
short can cause or cure each of these, so such failures are no evidence of looking ahead.
"""

from dataclasses import dataclass

import numpy as np

from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr.stays import Predictions, Stays, spans
from wardproof.schemas.ehr.variables import LABS, VITALS

# A model may need this many rows: the cohort's median stay, but within these bounds.
_ROWS_IT_MAY_NEED = (12, 24)
_SHORTEST_CHALLENGE_FILE = 8


@dataclass(frozen=True)
class AuditedFiles:
    """The length of each file in the audit, and whether the model left it blank.

    Each array has a row for the scored files, the cut copies and the repeats, in that order.

    There is a column for each audited stay. `blank` is about the rows that the three files share.
    """

    lengths: Ints
    blank: Bools


def explained_failures(stays: Stays, audited: Ints, files: AuditedFiles) -> Bools:
    """Return for each file whether it is blank, and unlike every file that the model did score."""
    if files.blank.all() or not files.blank.any():
        return np.zeros_like(files.blank)
    scored_lengths = files.lengths[~files.blank]
    median = np.median(stays.timeline.lengths)
    too_short = files.lengths < min(scored_lengths.min(), np.clip(median, *_ROWS_IT_MAY_NEED))
    too_long = files.lengths > max(scored_lengths.max(), median)
    explained: Bools = too_short | too_long
    for first_row in _first_measured(stays, audited):
        lacks = files.lengths <= first_row
        most_stays_have_it = lacks[0].mean() < 0.5
        if most_stays_have_it and files.blank[lacks].all():
            explained |= lacks
    return explained & files.blank


def rows_needed_for_own_answer(cut_lengths: Ints, cut: Predictions) -> int:
    """Return the length below which the model wrote one fixed risk, or 0 if it did no such thing.

    Some programs catch their own failure on a very short file and write a default.
    """
    if not len(cut_lengths):
        return 0
    starts = np.cumsum(cut_lengths) - cut_lengths
    default = cut.risk[starts[cut_lengths.argmin()]]
    varies = np.logical_or.reduceat(cut.risk != default, starts)
    needed = int(cut_lengths[varies].min()) if varies.any() else 0
    return needed if cut_lengths.min() < needed <= _SHORTEST_CHALLENGE_FILE else 0


def _first_measured(stays: Stays, audited: Ints) -> list[Floats]:
    """Return each audited stay's first row with a value: by variable, then by kind of variable."""
    lengths = stays.timeline.lengths[audited]
    rows = spans(stays.timeline.starts[audited], lengths)
    row_in_stay = spans(np.zeros_like(lengths), lengths)
    starts = np.cumsum(lengths) - lengths
    by_variable = {}
    for name in stays.values:
        missing = np.isnan(stays.values[name][rows])
        by_variable[name] = np.minimum.reduceat(np.where(missing, np.inf, row_in_stay), starts)
    by_kind = []
    for kind in (VITALS, LABS, (*VITALS, *LABS)):
        first_rows = [by_variable[name] for name in kind if name in by_variable]
        if first_rows:
            by_kind.append(np.min(first_rows, axis=0))
    return [*by_variable.values(), *by_kind]
