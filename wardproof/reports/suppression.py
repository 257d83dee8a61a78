"""The rules for a copy of any evaluation that may leave the hospital.

No cell of 1 to 10 patients is shown, nor one from which such a cell could be worked out. Figures
are rounded, because an exact ratio gives away its counts.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import BASELINE
from wardproof.schemas.evaluations import AnyEvaluation
from wardproof.schemas.intake import FEWEST

K = TypeVar("K")
Node = dict[str, Any]

CELLS = "cell_patients"
WITHHELD = {"value": None, "low": None, "high": None, "withheld": True}
# Settings are never rounded, and a criterion's estimate is rounded as its own metric is.
_AS_THEY_ARE = ("plan", "provenance", "criterion", "estimate", "threshold", "p_value")
# Decimals to keep, where that is not 3. They are those that the full report prints.
_PLACES = {"alerts_per_100_patient_days": 1, "number_needed_to_evaluate": 1, "recall_by_hour": 2}
_PLACES |= dict.fromkeys(("brier", "net_benefit", "alert_always", "predicted"), 4)


def small(*cells: int | None) -> bool:
    return any(0 < (patients or 0) < FEWEST for patients in cells)


def has_small_cells(evaluation: AnyEvaluation) -> bool:
    """Say whether the hospital's own report shows a group of 1 to 10 patients."""
    cohort = evaluation.cohort
    cells = [x.cell_patients for own in cohort.groups.values() for x in own.values()]
    return any(small(*own) for own in (cohort.cell_patients, *cells))


def to_withhold(cells: Mapping[K, Sequence[int]], already: frozenset[K] = frozenset()) -> set[K]:
    """Return the groups with a small cell, and as many more as keep it from being recovered.

    The total less the groups shown gives the withheld ones together. So there must be at least
    two, and together they must have no small cell.
    """
    hidden = {group for group, own in cells.items() if group in already or small(*own)}
    while hidden and (rest := [group for group in cells if group not in hidden]):
        largest = [max(column) for column in zip(*(cells[x] for x in hidden), strict=True)]
        short = [n for n, patients in enumerate(largest) if small(patients)]
        if not short and len(hidden) > 1:
            break
        hidden.add(min(rest, key=lambda x: (not all(cells[x][n] for n in short), sum(cells[x]))))
    return hidden


def begin_copy(evaluation: AnyEvaluation, vendor: str | None) -> Node:
    """Return all that it holds, but in a vendor's copy no other vendor and no rank."""
    copy: Node = evaluation.model_dump(mode="json") | {"audience": "vendor" if vendor else "anyone"}
    if not vendor:
        return copy
    if vendor not in copy["vendors"]:
        raise InputError(
            f"The report has no vendor {vendor}. Use one of: {', '.join(copy['vendors'])}."
        )
    return copy | {"vendors": {vendor: copy["vendors"][vendor] | {"rank": None}}}


def without_intake(cohort: Node) -> None:
    """The import's counts are of rows, and any of them could be one patient's."""
    if intake := cohort["intake"]:
        intake |= {"tables": [], "variables": {}, "events": {}, "oddities": {}, "attributes": {}}
        intake |= {"files_passed_over": 0, "antimicrobials_left_out": 0}


def without_funnel(labels: Node) -> None:
    """Two steps, or one step of two definitions, can differ by a few patients. Doubts are kept."""
    labels["funnel"] = None
    labels["doubts"] = [x | {"stays": None, "of": None} for x in labels["doubts"]]


def without_flow(cohort: Node) -> None:
    flow = cohort["flow"]
    flow |= dict.fromkeys(flow.keys() - {CELLS}) | {"excluded": dict.fromkeys(flow["excluded"])}


def without_few_reads(copy: Node) -> None:
    """Keep the agreement, but no pair of readers, no stratum, and no count if any is small."""
    if not (summary := copy["labels"]["adjudication"]):
        return
    agreement, counts = (
        summary["agreement"],
        ("settled_by_readers", "settled_by_arbiter", "unsettled"),
    )
    summary["instruction"] = None
    agreement |= {"stays": None, "pairs": [], "onset_spread": None}
    agreement["pairwise_agreement"] = rough(agreement["pairwise_agreement"])
    coarse = copy["cohort"]["flow"]["imported_stays"] is None
    if coarse or small(*(summary[x] for x in counts)):
        summary |= dict.fromkeys(("asked", *counts))
    if summary["sample"]:
        summary["sample"] |= {"flag": None, "strata": []}
        summary["sample"] |= dict.fromkeys(("stays", "patients") if coarse else ())


def withhold_dependants(copy: Node, models: Mapping[str, Node]) -> None:
    """Withhold the differences and criteria from which a withheld figure would follow."""

    def marked(model: Node, metric: str, mark: str = "withheld") -> bool:
        for name in metric.split("."):
            model = model.get(name) or {}
        return bool(model.get(mark))

    for comparison in copy["comparisons"]:
        if any(marked(models[comparison[x]], comparison["metric"]) for x in "ab"):
            withhold(comparison)
    for vendor in copy["vendors"].values():
        for judged in vendor["acceptance"]["criteria"]:
            rule, group = judged["criterion"], judged["group"]
            sources = [vendor, *([models[BASELINE + rule["over"]]] if rule["over"] else [])]
            if group:
                sources = [x["groups"].get(rule["in_each"], {}).get(group) for x in sources]
            if any(not source or marked(source, rule["metric"]) for source in sources):
                judged |= {
                    "estimate": dict(WITHHELD),
                    "outcome": "withheld",
                    "fails_worst_case": False,
                }
            elif marked(sources[0], rule["metric"], "rough"):
                judged["estimate"] = rough(judged["estimate"])
            else:
                places = _PLACES.get(rule["metric"].rpartition(".")[2], 3)
                judged["estimate"] = rounded(judged["estimate"], places)


def withhold(node: Node, *, but: Sequence[str] = ()) -> None:
    for inner in nodes(node, but):
        if "low" in inner:
            inner.update(WITHHELD)
        if "confusion" in inner:
            inner["confusion"] = None


def nodes(node: Node, but: Sequence[str]) -> Iterator[Node]:
    yield node
    for name, inner in list(node.items()):
        if isinstance(inner, dict) and name not in but:
            yield from nodes(inner, but)


def rough(estimate: Node) -> Node:
    return dict(rounded(estimate, 2), rough=estimate["value"] is not None)


def rounded(item: Any, places: int) -> Any:
    """Round every figure, and drop the sizes of cells."""
    if isinstance(item, dict):
        return {
            name: x if name in _AS_THEY_ARE else rounded(x, _PLACES.get(name, places))
            for name, x in item.items()
            if name != CELLS
        }
    if isinstance(item, list):
        return [rounded(x, places) for x in item]
    return round(item, places) if isinstance(item, float) else item
