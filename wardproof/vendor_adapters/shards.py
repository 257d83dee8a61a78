"""Deal cases into shards, in a way that tells a vendor nothing."""

import math
from dataclasses import dataclass

import numpy as np

from wardproof.schemas.base import Floats, Ints, Texts
from wardproof.schemas.ehr.stays import Timeline
from wardproof.schemas.vendor import Manifest

SHARD_SIZE = 2000
MIN_SHARDS = 4


@dataclass(frozen=True)
class StayJob:
    """One shard of stays, as a vendor may see it: under the run's own ids, and with no labels."""

    manifest: Manifest
    timeline: Timeline
    values: Floats  # a row per stay-hour, a column per input of the manifest


def assign_shards(
    patient_ids: Texts, rng: np.random.Generator, size: int = SHARD_SIZE
) -> list[Ints]:
    """Return each shard's cases, in random order, with no patient twice in a shard."""
    _, patient, counts = np.unique(patient_ids, return_inverse=True, return_counts=True)
    n_cases = len(patient)
    n_shards = max(math.ceil(n_cases / size), min(MIN_SHARDS, n_cases), int(counts.max()))
    by_patient = np.lexsort((rng.random(n_cases), rng.permutation(len(counts))[patient]))
    return [rng.permutation(by_patient[shard::n_shards]) for shard in range(n_shards)]


def fresh_ids(count: int, rng: np.random.Generator) -> Texts:
    """Return distinct random ids. The letter keeps a vendor from reading one as a number."""
    return np.array(
        [f"p{number:012x}" for number in rng.choice(16**12, count, replace=False).tolist()]
    )
