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

_WORDS = np.array([*TREATMENTS, *LABS], dtype=object)
_CHANCES = [f"probability_{x}" for x in TREATMENTS]


def stay_actions(timeline: Timeline, actions: Actions, causes: Texts) -> Iterator[StayActions]:
    """Yield a run's valid actions under the cohort's ids."""
    places = np.where(actions.labs == NO_LAB, actions.treatments, len(TREATMENTS) + actions.labs)
    for stay, (stay_id, cause) in enumerate(zip(timeline.stay_ids, causes, strict=True)):
        rows = timeline.starts[stay] + np.flatnonzero(actions.valid[timeline.slice(stay)])
        chances = actions.probabilities[rows].T
        stated = () if np.isnan(chances).all() else zip(_CHANCES, chances.tolist(), strict=True)
        yield StayActions(
            stay_id=str(stay_id),
            cause=str(cause) or None,
            hours=timeline.hours[rows].tolist(),
            suspect_sepsis=actions.suspects[rows].tolist(),
            action=_WORDS[places[rows]].tolist(),
            **{name: [None if isnan(x) else x for x in column] for name, column in stated},
        )


def xml_document(data: bytes) -> dict[str, Any]:
    """Return standard XML in the shape of standard JSON, with its values not yet checked."""
    document = results.xml_document(data)
    for stay in document["stays"]:
        for name in stay.keys() & _CHANCES:
            stay[name] = [None if x == "null" else x for x in stay[name]]
    return document


def _action_columns(actions: Actions) -> Columns:
    own = dict(vars(actions))
    return dict(zip(TREATMENTS, own.pop("probabilities").T, strict=True)) | own


def _actions(columns: Columns) -> Actions:
    own = dict(columns)
    return Actions(probabilities=np.column_stack([own.pop(x) for x in TREATMENTS]), **own)


ACTIONS_CODEC = OutputCodec("actions", _action_columns, _actions)
