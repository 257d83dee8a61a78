"""A copy of a lung-nodule evaluation that may leave the hospital, under the rules of any copy."""

from collections.abc import Iterable

from wardproof.reports.suppression import (
    CELLS,
    WITHHELD,
    Node,
    begin_copy,
    rough,
    rounded,
    small,
    to_withhold,
)
from wardproof.schemas.errors import InputError
from wardproof.schemas.figures import metric_names
from wardproof.schemas.intake import FEWEST
from wardproof.schemas.nodule_evaluation import NoduleEvaluation
from wardproof.schemas.nodules import Detection, Performance
from wardproof.schemas.scan_labels import NODULE

_COUNTS = ("true_positives", "false_positives", "false_negatives")


def shared_copy(evaluation: NoduleEvaluation, vendor: str | None = None) -> NoduleEvaluation:
    """Curves, overrides, the flow of scans and the readers' agreement are left out whole."""
    cohort = evaluation.cohort
    if min(cohort.cell_patients[:2]) < FEWEST:
        raise InputError(
            f"Fewer than {FEWEST} patients have a nodule, so none of the cohort's figures can be "
            "shared. Validate on a larger cohort."
        )
    copy = begin_copy(evaluation, vendor)
    copy["comparisons_with_overrides"] = []
    copy["cohort"] |= {"intake": None, "median_size_mm": None, "scans_with_nodules": None}
    copy["labels"]["reading"] |= {"instruction": None, "agreement": None, "excluded": {}}
    copy["labels"]["reading"]["findings"] = {NODULE: cohort.nodules}
    hidden = {name: _groups(groups) for name, groups in copy["cohort"]["groups"].items()}
    rare = [name for name, x in copy["cohort"]["compositions"].items() if small(*x[CELLS])]
    for counts in copy["cohort"]["compositions"].values():
        counts |= {"nodules": None, "negative_scans": None}
    for model in copy["vendors"].values():
        _model(model, hidden, rare, coarse=small(*cohort.cell_patients))
    shown = {name for name, x in copy["vendors"].items() if x["true_positives"] is not None}
    copy["comparisons"] = [
        x | {"difference": rough(x["difference"])}
        for x in copy["comparisons"]
        if {x["a"], x["b"]} <= shown
    ]
    return NoduleEvaluation.model_validate(rounded(copy, 3))


def _groups(groups: Node) -> frozenset[str]:
    """No group keeps its counts, for one patient can have nodules in several."""
    hidden = frozenset(to_withhold({name: x[CELLS] for name, x in groups.items()}))
    for name in groups:
        groups[name] = dict.fromkeys(("scans", "patients", "nodules"))
    return hidden


def _model(
    model: Node, hidden: dict[str, frozenset[str]], rare: list[str], *, coarse: bool
) -> None:
    """`coarse` says that few patients had no nodule, whose number exact bounds would give away."""
    model |= {"with_overrides": None, "froc_curve": [], "roc_curves": {}, "not_counted": {}}
    model |= dict.fromkeys(("doubtful_marks", "doubtful_reviewed", "false_on_set_aside", "unnamed"))
    model["size_error"] |= {"nodules": None, "unsized": None}
    model["faults"] = [x | {"stays": None} for x in model["faults"]]
    if model["status"] == "incomplete":
        model["unscored_scans"] = None
    whole = small(*model[CELLS])
    if whole:
        model |= dict.fromkeys(_COUNTS)
    details = set(metric_names(Performance)) - set(metric_names(Detection))
    _blur(model, details, withhold=whole)
    _blur(model, metric_names(Detection) if whole or coarse else (), withhold=whole)
    # No cell is counted for these shares, and any of them could rest on a few patients.
    unsafe = ["right_composition", "size_error.within_2_mm", *(f"auroc.{x}" for x in rare)]
    if small(*model["size_error"][CELLS]):
        unsafe += (x for x in details if x.startswith("size_error."))
    _blur(model, unsafe, withhold=True)
    for point in model["froc"]:
        _blur(point, ["sensitivity"], withhold=True)
    for attribute, groups in model["groups"].items():
        own = to_withhold({name: x[CELLS] for name, x in groups.items()}, hidden[attribute])
        for name, figures in groups.items():
            _blur(figures, metric_names(Detection), withhold=whole or name in own)
            figures |= dict.fromkeys(_COUNTS)
    for judged in model["acceptance"]["criteria"]:
        rule = judged["criterion"]
        figures = (
            model["groups"][rule["in_each"]].get(judged["group"]) if rule["in_each"] else model
        )
        if figures:
            parent, name = _place(figures, rule["metric"])
            judged["estimate"] = rounded(parent[name], 3)
            if parent[name].get("withheld"):
                judged["outcome"] = "withheld"


def _blur(figures: Node, metrics: Iterable[str], *, withhold: bool) -> None:
    for parent, name in (_place(figures, x) for x in metrics):
        parent[name] = dict(WITHHELD) if withhold else rough(parent[name])


def _place(figures: Node, metric: str) -> tuple[Node, str]:
    above, _, name = metric.rpartition(".")
    return figures[above] if above else figures, name
