"""A stratified sample of stays for readers, and the weights that take it back to the cohort.

There are four strata: the rule's label by one alert flag. Most septic stays that the rule missed
lie in two large strata, where a few hundred reads may meet none. A plain bootstrap would then be
sure that there are none, so resamples come from a Bayesian bootstrap (Rubin, Ann Stat
1981;9:130-134) whose prior puts half a stay of the opposite label in each stratum.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wardproof.metrics.bootstrap import BATCH_SIZE, ratio
from wardproof.metrics.weighted_sums import Weights
from wardproof.schemas.base import Bools, Floats, Ints, Texts
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Timeline

STRATA = 4
FEWEST_IN_STRATUM = 25
RULE_NEGATIVE_SHARE = 0.7
PSEUDO_STAYS = 0.5
_NEGLIGIBLE = 1e-12
_RULE_NEGATIVE = slice(0, 2)  # of the strata
_RULE_POSITIVE = slice(2, 4)


def strata_of(rule: Labels, flagged: Bools) -> Ints:
    """Return each stay's stratum: 2 * septic + flagged, or -1 if the rule excludes it."""
    return np.where(rule.excluded == "", 2 * rule.septic + flagged, -1)


def sizes_of(strata: Ints) -> Ints:
    """Count the stays in each stratum."""
    return np.bincount(strata[strata >= 0], minlength=STRATA)


def allocate(sizes: Ints, reads: int) -> Ints:
    """Share the reads out: 70% to the rule's negatives, then in proportion to size.

    Each stratum gets at least 25, or all that it has. What one cannot take goes to the others.
    """
    fewest = np.minimum(sizes, FEWEST_IN_STRATUM)
    reads = min(reads, int(sizes.sum()))
    negative_reads = _first_share(
        round(RULE_NEGATIVE_SHARE * reads), reads, _by_rule_label(fewest), _by_rule_label(sizes)
    )
    drawn = []
    for pair, total in ((_RULE_NEGATIVE, negative_reads), (_RULE_POSITIVE, reads - negative_reads)):
        in_proportion = round(total * sizes[pair][0] / max(sizes[pair].sum(), 1))
        unflagged = _first_share(in_proportion, total, fewest[pair], sizes[pair])
        drawn += [unflagged, total - unflagged]
    return np.array(drawn)


def _by_rule_label(by_stratum: Ints) -> Ints:
    """Add up the two strata of the rule's negatives, and the two of its positives."""
    return np.array([by_stratum[_RULE_NEGATIVE].sum(), by_stratum[_RULE_POSITIVE].sum()])


def _first_share(wanted: int, total: int, fewest: Ints, most: Ints) -> int:
    """Return the first of two shares of `total`, as near to `wanted` as both their bounds let."""
    return int(np.clip(wanted, max(fewest[0], total - most[1]), min(most[0], total - fewest[1])))


def draw(strata: Ints, reads: int, rng: np.random.Generator) -> Ints:
    """Return the stays drawn, in an order that tells nothing of their strata."""
    wanted = enumerate(allocate(sizes_of(strata), reads))
    chosen = [
        rng.choice(np.flatnonzero(strata == stratum), count, replace=False)
        for stratum, count in wanted
    ]
    return rng.permutation(np.concatenate(chosen))


@dataclass(frozen=True)
class Design:
    """How a stratified sample stands to the cohort that it was drawn from.

    `sizes` and `labelled` count each stratum's stays. `strata` is that of each stay scored.

    A stay that was drawn but left unsettled is taken to be like the settled ones of its stratum.
    """

    sizes: Ints
    labelled: Ints
    strata: Ints

    @classmethod
    def of(cls, labels: Labels, scored: Ints) -> "Design":
        """Return the design of a sample's labels, for the stays that are scored."""
        assert labels.strata is not None
        settled = labels.strata[labels.excluded == ""]
        return cls(sizes_of(labels.strata), sizes_of(settled), labels.strata[scored])

    @cached_property
    def weights(self) -> Floats:
        """How many of the cohort's stays each one stands for."""
        return np.asarray(self.sizes[self.strata] / self.labelled[self.strata])

    def opposite(self, timeline: Timeline, labels: Labels, seed: int) -> Labels:
        """Label the same stays against the rule. Together they are a stratum's pseudo-stay.

        A stay that needs an onset keeps its readers', or gets any of its hours at random.
        """
        hour = timeline.first_hours + np.random.default_rng([seed, 2]).integers(timeline.lengths)
        septic = self.strata < 2
        onsets = np.where(septic, np.where(labels.septic, labels.onset_hours, hour), np.nan)
        return replace(labels, onset_hours=onsets, onset_known=septic)

    def posterior(self, patient_ids: Texts, *, resamples: int, seed: int) -> Iterator[Weights]:
        """Yield weights for the stays and then for their opposites, a few draws at a time.

        A patient's stays share one draw. Each stratum's size varies too, as it would in a
        resample of the cohort. A stratum that was read whole hides nothing, and has no prior.
        """
        patients, patient = np.unique(patient_ids, return_inverse=True)
        rng = np.random.default_rng(seed)
        in_stratum = np.eye(STRATA)[:, self.strata]
        prior = PSEUDO_STAYS * (self.labelled < self.sizes) / np.maximum(self.labelled, 1)
        unscored = (self.labelled - in_stratum.sum(axis=1)) * (1 + prior)
        if len(patients) < 2:
            return
        for done in range(0, resamples, BATCH_SIZE):
            batch = min(BATCH_SIZE, resamples - done)
            real = rng.standard_exponential((len(patients), batch))[patient]
            pseudo = rng.standard_gamma(prior[self.strata, None], real.shape)
            pseudo[pseudo < _NEGLIGIBLE] = 0  # or a ratio over it could overflow
            seen = in_stratum @ (real + pseudo) + rng.standard_gamma(
                unscored[:, None], (STRATA, batch)
            )
            unseen = rng.standard_gamma((self.sizes - self.labelled)[:, None], (STRATA, batch))
            scale = (1 + ratio(unseen, seen))[self.strata]
            yield Weights(np.concatenate([real * scale, pseudo * scale]))
