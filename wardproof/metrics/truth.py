"""What the labels say about each hour and stay, worked out once for all models."""

from functools import cached_property

import numpy as np

from wardproof.metrics.utility import hourly_utility
from wardproof.schemas.base import Floats, Ints
from wardproof.schemas.evaluation import Counts
from wardproof.schemas.labels import LABEL_LEAD, SCORED_AFTER_ONSET, Labels
from wardproof.schemas.plan import UtilityParameters
from wardproof.schemas.stays import Timeline

MATCHED_HOURS = 12


class Truth:
    """Masks over the rows and stays of a timeline. Excluded stays are already left out."""

    def __init__(self, timeline: Timeline, labels: Labels, utility: UtilityParameters) -> None:
        self.timeline = timeline
        self.labels = labels
        self.septic = labels.septic
        since_onset = timeline.hours - labels.onset_hours[timeline.stay_of_row]
        self.scored = ~(since_onset > SCORED_AFTER_ONSET)
        self.positive = (since_onset >= -LABEL_LEAD) & self.scored
        self.before_onset = ~(since_onset >= 0)
        has_earlier_hour = labels.onset_hours > timeline.first_hours
        self.in_stay_figures = ~self.septic | (labels.onset_known & has_earlier_hour)
        alert, silence = hourly_utility(since_onset, utility)
        self.gain: Floats = alert - silence  # what an alert adds to saying nothing
        self.best_gain = timeline.total(np.maximum(self.gain, 0))

    @cached_property
    def windows(self) -> list[tuple[int, int, Ints]]:
        """The first hour, last hour and stays of each stratum of the time-matched AUROC.

        A septic stay's window is its hours among the 12 before onset. It is matched with every
        never-septic stay that was in the ICU for all of them.
        """
        first = self.timeline.first_hours
        last = first + self.timeline.lengths - 1
        cases = np.flatnonzero(self.septic & self.in_stay_figures)
        onset = self.labels.onset_hours[cases].astype(np.int64)
        spans = np.column_stack(
            [np.maximum(onset - MATCHED_HOURS, first[cases]), np.minimum(onset - 1, last[cases])]
        )
        windows = []
        for start, end in np.unique(spans, axis=0).tolist():
            controls = np.flatnonzero(~self.septic & (first <= start) & (last >= end))
            if start <= end and len(controls):
                own = cases[(spans == (start, end)).all(axis=1)]
                windows.append((start, end, np.concatenate([own, controls])))
        return windows

    def counts(self) -> Counts:
        hours, positive = int(self.scored.sum()), int(self.positive.sum())
        onsets = self.labels.onset_hours[self.septic & self.labels.onset_known]
        return Counts(
            stays=len(self.timeline),
            patients=len(np.unique(self.timeline.patient_ids)),
            septic_stays=int(self.septic.sum()),
            hours=hours,
            positive_hours=positive,
            prevalence=positive / hours if hours else None,
            hours_after_scoring_ends=self.timeline.n_rows - hours,
            septic_stays_left_out=int((~self.in_stay_figures).sum()),
            septic_stays_time_matched=sum(int(self.septic[x].sum()) for *_, x in self.windows),
            median_hours=float(np.median(self.timeline.lengths)),
            median_onset_hour=float(np.median(onsets)) if len(onsets) else None,
        )
