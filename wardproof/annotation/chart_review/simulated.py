"""Simulated readers, for the demo and to foresee what a sample will show. They are no people."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wardproof.schemas.base import Ints
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Timeline
from wardproof.schemas.reads import OVERTURNED_OTHERS, OVERTURNED_SEPTIC, StayAnnotation

# A simulated reader's chances, and the standard deviation of its onsets in hours.
_MISSES, _OVERCALLS, _UNSURE, _ONSET_ERROR = 0.12, 0.015, 0.02, 2.0


def overturned(timeline: Timeline, rule: Labels, rng: np.random.Generator) -> Labels:
    """Return the labels with some overturned at random. A new onset is any hour of its stay."""
    turned = rng.random(len(timeline)) < np.where(rule.septic, OVERTURNED_SEPTIC, OVERTURNED_OTHERS)
    other = np.where(rule.septic, np.nan, timeline.first_hours + rng.integers(timeline.lengths))
    onsets = np.where(turned, other, rule.onset_hours)
    return replace(
        rule, onset_hours=onsets, onset_known=np.where(turned, ~rule.septic, rule.onset_known)
    )


def answers(
    timeline: Timeline,
    truth: Labels,
    stays: Ints,
    rng: np.random.Generator,
    *,
    decides: bool = False,
) -> Iterator[StayAnnotation]:
    """Yield one reader's answer to each of these stays. One who `decides` can always tell."""
    for stay in stays:
        first, septic = timeline.first_hours[stay], truth.septic[stay]
        last = timeline.last_hours[stay]
        if rng.random() < _UNSURE and not decides:
            yield StayAnnotation(call="cannot_tell")
        elif rng.random() < (_MISSES if septic else 1 - _OVERCALLS):
            yield StayAnnotation(call="not_septic")
        else:
            near = rng.normal(truth.onset_hours[stay], _ONSET_ERROR)
            onset = near if septic else rng.uniform(first, last)
            yield StayAnnotation(call="septic", onset_hour=round(np.clip(onset, first, last)))
