"""The standard result for an agent."""

from collections.abc import Iterator
from math import isnan
from typing import Any

import numpy as np

from wardproof.schemas.base import Texts
from wardproof.schemas.ehr.agent import LABS, TREATMENTS
from wardproof.schemas.ehr.stays import Timeline
from wardproof.tasks.agent.schemas.actions import NO_LAB, Actions
from wardproof.tasks.agent.schemas.results import StayActions
from wardproof.tasks.risk.run import results
from wardproof.vendor_adapters.output_codec import Columns, OutputCodec

_ACTION_NAMES = np.array([*TREATMENTS, *LABS], dtype=object)
_PROBABILITY_FIELDS = [f"probability_{name}" for name in TREATMENTS]


def stay_actions(timeline: Timeline, actions: Actions, causes: Texts) -> Iterator[StayActions]:
    """Yield a run's valid actions under the cohort's ids."""
    name_indices = np.where(
        actions.labs == NO_LAB, actions.treatments, len(TREATMENTS) + actions.labs
    )
    for stay, (stay_id, cause) in enumerate(zip(timeline.stay_ids, causes, strict=True)):
        rows = timeline.starts[stay] + np.flatnonzero(actions.valid[timeline.slice(stay)])
        chances = actions.probabilities[rows].T
        probabilities = {}
        if not np.isnan(chances).all():
            for field, column in zip(_PROBABILITY_FIELDS, chances.tolist(), strict=True):
                probabilities[field] = [None if isnan(chance) else chance for chance in column]
        yield StayActions(
            stay_id=str(stay_id),
            cause=str(cause) or None,
            hours=timeline.hours[rows].tolist(),
            suspect_sepsis=actions.suspects[rows].tolist(),
            action=_ACTION_NAMES[name_indices[rows]].tolist(),
            **probabilities,
        )


def xml_document(data: bytes) -> dict[str, Any]:
    """Return standard XML in the shape of standard JSON, with its values not yet checked."""
    document = results.xml_document(data)
    for stay in document["stays"]:
        for name in stay.keys() & _PROBABILITY_FIELDS:
            stay[name] = [None if text == "null" else text for text in stay[name]]
    return document


def _action_columns(actions: Actions) -> Columns:
    """Return the actions as flat columns, with one for each treatment's probability."""
    columns = dict(vars(actions))
    probabilities = columns.pop("probabilities")
    return dict(zip(TREATMENTS, probabilities.T, strict=True)) | columns


def _actions_from_columns(columns: Columns) -> Actions:
    fields = dict(columns)
    probabilities = np.column_stack([fields.pop(name) for name in TREATMENTS])
    return Actions(probabilities=probabilities, **fields)


ACTIONS_CODEC = OutputCodec("actions", _action_columns, _actions_from_columns)
