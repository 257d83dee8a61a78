"""A copy of a lung-nodule evaluation that may leave the hospital, under the rules of any copy."""

from collections.abc import Mapping

from wardproof.reports.allow_list import CELLS, Node, any_small, as_published
from wardproof.reports.suppression import (
    begin_copy,
    groups_to_withhold,
    remove_groups,
    round_coarsely,
    unshareable_groups,
    withhold,
    withhold_dependants,
)
from wardproof.schemas.ct.labels import NODULE
from wardproof.schemas.errors import InputError
from wardproof.schemas.privacy import MIN_CELL_PATIENTS
from wardproof.tasks.nodules.report.allow_list import SHAREABLE_FIELDS
from wardproof.tasks.nodules.schemas.evaluation import NoduleEvaluation

_COUNTS = ("true_positives", "false_positives", "false_negatives")
_EXACT_BESIDE_THEIR_COUNTS = ("recall", "precision", "f1", "false_positives_per_scan")


def shared_copy(evaluation: NoduleEvaluation, vendor: str | None = None) -> NoduleEvaluation:
    """Return the evaluation with everything that rests on a few patients withheld.

    Curves, overrides, the flow of scans and the readers' agreement are left out whole.
    """
    cohort = evaluation.cohort
    if min(cohort.cell_patients[:2]) < MIN_CELL_PATIENTS:
        raise InputError(
            f"Fewer than {MIN_CELL_PATIENTS} patients have a nodule, so none of the "
            "cohort's figures can be shared. Validate on a larger cohort."
        )
    copy = begin_copy(evaluation, vendor, SHAREABLE_FIELDS, ("matches", "composition"))
    hidden = unshareable_groups(cohort)
    reading = copy["labels"]["reading"]
    reading["findings"] = {NODULE: cohort.nodules}
    for question in reading["form"]["questions"]:
        for answer in hidden.get(question["name"], ()):
            question["options"].pop(answer, None)
    for groups in copy["cohort"]["groups"].values():
        for counts in groups.values():  # one patient can have nodules in several groups
            counts |= dict.fromkeys(("scans", "patients", "nodules"))
    rare = [name for name, cases in cohort.compositions.items() if any_small(*cases.cell_patients)]
    for model in copy["vendors"].values():
        _suppress_model(model, hidden, rare, coarse=any_small(*cohort.cell_patients))
    shown = {name for name, model in copy["vendors"].items() if model["true_positives"] is not None}
    copy["comparisons"] = [
        comparison
        for comparison in copy["comparisons"]
        if {comparison["a"], comparison["b"]} <= shown
    ]
    for comparison in copy["comparisons"]:
        round_coarsely(comparison)
    remove_groups(copy, hidden)
    withhold_dependants(copy, copy["vendors"])
    return NoduleEvaluation.model_validate(as_published(copy))


def _suppress_model(
    model: Node, hidden: Mapping[str, frozenset[str]], rare: list[str], *, coarse: bool
) -> None:
    """Round or withhold one vendor's metrics, in place.

    `hidden` are the groups that cannot be shared, and `rare` the compositions that few patients
    have. `coarse` says that few patients had no nodule, whose number exact bounds would give away.
    """
    model["faults"] = [fault | {"stays": None} for fault in model["faults"]]
    if model["status"] == "incomplete":
        model["unscored_scans"] = None
    round_coarsely(model)
    for name in _EXACT_BESIDE_THEIR_COUNTS:
        model[name].rough = coarse
    few_patients = any_small(*model[CELLS])
    if few_patients:
        withhold(model)
        model |= dict.fromkeys(_COUNTS)
    for composition in rare:
        model["auroc"][composition].withheld = True
    for attribute, groups in model["groups"].items():
        cells = {name: metrics[CELLS] for name, metrics in groups.items()}
        withheld = groups_to_withhold(cells, hidden[attribute])
        for name, metrics in groups.items():
            metrics |= dict.fromkeys(_COUNTS)
            round_coarsely(metrics)
            if few_patients or name in withheld:
                withhold(metrics)
