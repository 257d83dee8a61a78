"""A copy of an evaluation of agents that may leave the hospital, under the rules of any copy."""

from wardproof.reports.allow_list import CELLS, Node, any_small, as_published
from wardproof.reports.suppression import (
    begin_copy,
    round_coarsely,
    withhold,
    withhold_dependants,
    withhold_flow,
    withhold_small_read_counts,
)
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import BASELINE
from wardproof.schemas.privacy import MIN_CELL_PATIENTS
from wardproof.tasks.agent.report.allow_list import SHAREABLE_FIELDS
from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation


def shared_copy(evaluation: AgentEvaluation, vendor: str | None = None) -> AgentEvaluation:
    """Return a copy for sharing. With a `vendor`, it covers no other vendor.

    Groups, the flow of stays, and the counts behind each metric are left out whole.
    """
    few_in_pairs = min(evaluation.episodes.cell_patients) < MIN_CELL_PATIENTS
    if few_in_pairs or any_small(*evaluation.cohort.cell_patients):
        raise InputError(
            f"Fewer than {MIN_CELL_PATIENTS} septic, or never-septic, patients are in the "
            "pairs, so no figure can be shared. Validate on a larger cohort."
        )
    copy = begin_copy(evaluation, vendor, SHAREABLE_FIELDS, ("stay_cells", "suspected"))
    cohort = copy["cohort"]
    models = copy["vendors"] | {BASELINE + name: model for name, model in copy["baselines"].items()}
    withhold_flow(cohort)
    cohort |= {"groups": {}, "variables": {}}
    withhold_small_read_counts(copy)
    for model in models.values():
        _suppress_model(model)
    copy["comparisons"] = [
        pair for pair in copy["comparisons"] if {pair["a"], pair["b"]} <= models.keys()
    ]
    withhold_dependants(copy, models)
    return AgentEvaluation.model_validate(as_published(copy))


def _suppress_model(model: Node) -> None:
    """Round or withhold, in place, whatever in one agent's results could reveal a small count."""
    model["faults"] = [fault | {"stays": None} for fault in model["faults"]]
    if model["status"] == "incomplete":
        model |= {"unscored_stays": None, "unscored_hours": None}
    round_coarsely(model, "labels", "stay_cells", "own_cells")
    for estimate in model["lead_hours"].values():  # whole hours, which give away no count
        estimate.rough = False
    if any_small(*model[CELLS]):
        withhold(model, "stay_cells")
    if any_small(sum(model[CELLS][:2])):  # so few were suspected that a score tells of them
        withhold(model, "suspected")
    off_policy = model["off_policy"]
    if off_policy and off_policy["effective_sample_size"] is not None:
        size = round(off_policy["effective_sample_size"])
        off_policy["effective_sample_size"] = None if any_small(size) else size
