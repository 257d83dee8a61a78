"""A copy of an evaluation of agents that may leave the hospital, under the rules of any copy."""

from wardproof.reports.suppression import (
    CELLS,
    WITHHELD,
    Node,
    begin_copy,
    rough,
    rounded,
    small,
    withhold_dependants,
    without_few_reads,
    without_flow,
    without_funnel,
    without_intake,
)
from wardproof.schemas.agent_evaluation import AgentEvaluation
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import BASELINE
from wardproof.schemas.intake import FEWEST


def shared_copy(evaluation: AgentEvaluation, vendor: str | None = None) -> AgentEvaluation:
    """Groups, the flow of stays, and the counts behind each figure are left out whole."""
    if min(evaluation.episodes.cell_patients) < FEWEST or small(*evaluation.cohort.cell_patients):
        raise InputError(
            f"Fewer than {FEWEST} septic, or never-septic, patients are in the pairs, so no figure "
            "can be shared. Validate on a larger cohort."
        )
    copy = begin_copy(evaluation, vendor)
    cohort = copy["cohort"]
    models = copy["vendors"] | {BASELINE + name: x for name, x in copy["baselines"].items()}
    without_flow(cohort)
    without_intake(cohort)
    without_funnel(copy["labels"])
    cohort |= {"groups": {}, "variables": {}}
    copy["episodes"] |= dict.fromkeys(copy["episodes"].keys() - {"tasks", CELLS})
    without_few_reads(copy)
    for model in models.values():
        _model(model)
    copy["comparisons"] = [x for x in copy["comparisons"] if {x["a"], x["b"]} <= models.keys()]
    withhold_dependants(copy, models)
    return AgentEvaluation.model_validate(rounded(copy, 3))


def _model(model: Node) -> None:
    model |= {"groups": {}, "faults": [x | {"stays": None} for x in model["faults"]]}
    if model["status"] == "incomplete":
        model |= {"unscored_stays": None, "unscored_hours": None}
    model["labs"]["stays_with"] = {}
    _blur(model["labs"], withhold=False)
    few = small(*model[CELLS])
    _blur(model["lead_hours"], withhold=few, keep=True)
    shares = {
        x: model[x] for x in ("septic_suspected", "never_septic_suspected", "hours_suspected")
    }
    model |= _blur(shares, withhold=few)
    for part in (*(model["safety"] or {}).values(), model["agreement"], model["off_policy"]):
        if part:
            _blur(part, withhold=small(*part.get(CELLS, ())))
            part |= {
                x: [] if isinstance(part[x], list) else None
                for x in ("hours", "stays", "unknown_outcomes")
                if x in part
            }
    if estimated := model["off_policy"]:
        size = round(estimated["effective_sample_size"])
        estimated["effective_sample_size"] = None if small(size) else size
    if small(sum(model[CELLS][:2])):  # so few were suspected that a score tells of them
        model["utility"] = dict(WITHHELD)
        for name in ("scores", "signed_scores", "parts"):
            _blur(model[name], withhold=True)


def _blur(figures: Node, *, withhold: bool, keep: bool = False) -> Node:
    """Withhold every estimate among these, or else round it to two decimals unless told to keep."""
    for name, x in figures.items():
        if isinstance(x, dict) and "value" in x:
            figures[name] = dict(WITHHELD) if withhold else x if keep else rough(x)
    return figures
