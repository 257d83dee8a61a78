"""A copy of an evaluation of agents that may leave the hospital, under the rules of any copy."""

from wardproof.reports.allow_list import CELLS, Node, published, small
from wardproof.reports.suppression import (
    begin_copy,
    roughen,
    withhold,
    withhold_dependants,
    without_few_reads,
    without_flow,
)
from wardproof.schemas.ehr.import_summary import MIN_CELL_PATIENTS
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import BASELINE
from wardproof.tasks.agent.report.allow_list import SHAREABLE_FIELDS
from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation


def shared_copy(evaluation: AgentEvaluation, vendor: str | None = None) -> AgentEvaluation:
    """Groups, the flow of stays, and the counts behind each figure are left out whole."""
    if min(evaluation.episodes.cell_patients) < MIN_CELL_PATIENTS or small(
        *evaluation.cohort.cell_patients
    ):
        raise InputError(
            f"Fewer than {MIN_CELL_PATIENTS} septic, or never-septic, patients are in the "
            "pairs, so no figure "
            "can be shared. Validate on a larger cohort."
        )
    copy = begin_copy(evaluation, vendor, SHAREABLE_FIELDS, ("stay_cells", "suspected"))
    cohort = copy["cohort"]
    models = copy["vendors"] | {BASELINE + name: x for name, x in copy["baselines"].items()}
    without_flow(cohort)
    cohort |= {"groups": {}, "variables": {}}
    without_few_reads(copy)
    for model in models.values():
        _model(model)
    copy["comparisons"] = [x for x in copy["comparisons"] if {x["a"], x["b"]} <= models.keys()]
    withhold_dependants(copy, models)
    return AgentEvaluation.model_validate(published(copy))


def _model(model: Node) -> None:
    model["faults"] = [x | {"stays": None} for x in model["faults"]]
    if model["status"] == "incomplete":
        model |= {"unscored_stays": None, "unscored_hours": None}
    roughen(model, "labels", "stay_cells", "own_cells")
    for figure in model["lead_hours"].values():  # whole hours, which give away no count
        figure.rough = False
    if small(*model[CELLS]):
        withhold(model, "stay_cells")
    if small(sum(model[CELLS][:2])):  # so few were suspected that a score tells of them
        withhold(model, "suspected")
    if (estimated := model["off_policy"]) and estimated["effective_sample_size"] is not None:
        size = round(estimated["effective_sample_size"])
        estimated["effective_sample_size"] = None if small(size) else size
