"""Simulated readers, for the demo and to foresee what a sample will show. They are not people."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wardproof.schemas.base import Ints
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Timeline
from wardproof.schemas.reads import OVERTURNED_OTHERS, OVERTURNED_SEPTIC, StayAnnotation

# The chances that a simulated reader misses sepsis, calls it wrongly, or cannot tell.
_MISSES = 0.12
_OVERCALLS = 0.015
_UNSURE = 0.02
_ONSET_ERROR = 2.0  # the standard deviation of its onsets, in hours


def with_overturned(timeline: Timeline, labels: Labels, rng: np.random.Generator) -> Labels:
    """Return the labels with some overturned at random. A new onset is any hour of its stay."""
    chances = np.where(labels.septic, OVERTURNED_SEPTIC, OVERTURNED_OTHERS)
    flipped = rng.random(len(timeline)) < chances
    random_hours = timeline.first_hours + rng.integers(timeline.lengths)
    flipped_onsets = np.where(labels.septic, np.nan, random_hours)
    return replace(
        labels,
        onset_hours=np.where(flipped, flipped_onsets, labels.onset_hours),
        onset_known=np.where(flipped, ~labels.septic, labels.onset_known),
    )


def simulate_answers(
    timeline: Timeline,
    reference: Labels,
    stays: Ints,
    rng: np.random.Generator,
    *,
    decides: bool = False,
) -> Iterator[StayAnnotation]:
    """Yield one reader's answer to each of these stays. One who `decides` can always tell."""
    for stay in stays:
        septic = reference.septic[stay]
        first = timeline.first_hours[stay]
        last = timeline.last_hours[stay]
        if rng.random() < _UNSURE and not decides:
            yield StayAnnotation(call="cannot_tell")
        elif rng.random() < (_MISSES if septic else 1 - _OVERCALLS):
            yield StayAnnotation(call="not_septic")
        else:
            near_onset = rng.normal(reference.onset_hours[stay], _ONSET_ERROR)
            onset = near_onset if septic else rng.uniform(first, last)
            yield StayAnnotation(call="septic", onset_hour=round(np.clip(onset, first, last)))
