"""Copies of an evaluation that may leave the hospital.

No cell of 1 to 10 patients is shown, nor one from which such a cell could be worked out. Figures
are rounded, because an exact ratio gives away its counts.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import BASELINE, ENSEMBLE, Evaluation

FEWEST = 11
K = TypeVar("K")
Node = dict[str, Any]

_CELLS = "cell_patients"
_WITHHELD = {"value": None, "low": None, "high": None, "withheld": True}
_AREAS = ("auroc", "auprc", "time_matched_auroc")  # they rest on no cell of a confusion matrix
_SETTINGS = ("plan", "provenance", "criterion", "threshold", "p_value")  # never rounded


def small(*cells: int | None) -> bool:
    return any(0 < (patients or 0) < FEWEST for patients in cells)


def has_small_cells(evaluation: Evaluation) -> bool:
    """Say whether the hospital's own report shows a group of 1 to 10 patients."""
    groups = [counts for own in evaluation.cohort.groups.values() for counts in own.values()]
    return any(small(*counts.cell_patients) for counts in (evaluation.cohort, *groups))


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


def shared_copy(evaluation: Evaluation, vendor: str | None = None) -> Evaluation:
    """Return the copy for anyone, or for one vendor, who sees itself and the baselines only."""
    if small(*evaluation.cohort.cell_patients):
        raise InputError(
            f"The cohort has fewer than {FEWEST} septic, or never-septic, patients, so none of its "
            "figures can be shared. Validate on a larger cohort."
        )
    copy: Node = evaluation.model_dump(mode="json") | {"audience": "vendor" if vendor else "anyone"}
    if vendor:
        _keep_only(copy, vendor)
    coarse = small(*copy["cohort"]["flow"][_CELLS], *copy["cohort"]["flow"]["excluded"].values())
    hidden = _cohort(copy, coarse=coarse)
    models = copy["vendors"] | {BASELINE + name: x for name, x in copy["baselines"].items()}
    for model in models.values():
        _model(model, hidden, coarse=coarse)
    if ensemble := copy["ensemble"]:
        _alert_figures(ensemble, coarse=coarse)
        models[ENSEMBLE] = ensemble
    _dependants(copy, models)
    return Evaluation.model_validate(_rounded(copy, 4))


def _keep_only(copy: Node, vendor: str) -> None:
    if vendor not in copy["vendors"]:
        raise InputError(
            f"The report has no vendor {vendor}. Use one of: {', '.join(copy['vendors'])}."
        )
    copy |= {"vendors": {vendor: copy["vendors"][vendor] | {"rank": None}}}
    copy |= {"ensemble": None, "rank_agreement": []}
    for part in ("comparisons", "similarities"):
        copy[part] = [x for x in copy[part] if x["a"] == vendor and x["b"].startswith(BASELINE)]


def _cohort(copy: Node, *, coarse: bool) -> dict[str, frozenset[str]]:
    """Withhold the small groups, and return them by attribute.

    An attribute with any loses all its counts: it may nest in another, whose totals are shown.
    """
    cohort, hidden = copy["cohort"], {}
    for attribute, groups in cohort["groups"].items():
        hidden[attribute] = frozenset(to_withhold({name: x[_CELLS] for name, x in groups.items()}))
        if hidden[attribute]:
            cohort["groups"][attribute] = {
                x: dict.fromkeys(groups[x].keys() - {_CELLS}) for x in groups
            }
    flow = cohort["flow"]
    flow["septic_stays_time_matched"] = None  # the few that it lacks would show
    if coarse:
        cohort["flow"] = dict.fromkeys(flow.keys() - {_CELLS}) | {
            "excluded": dict.fromkeys(flow["excluded"])
        }
    sites = hidden["site"]
    for variable in cohort["variables"].values():
        variable["density_by_site"] = {
            k: x for k, x in variable["density_by_site"].items() if k not in sites
        }
        variable["divergences"] = [
            x for x in variable["divergences"] if not {x["a"], x["b"]} & sites
        ]
    copy["rank_agreement"] = [
        x for x in copy["rank_agreement"] if not {x["site_a"], x["site_b"]} & sites
    ]
    return hidden


def _model(model: Node, hidden: Mapping[str, frozenset[str]], *, coarse: bool) -> None:
    for attribute, groups in model["groups"].items():
        by_hour = to_withhold({name: x[_CELLS] for name, x in groups.items()}, hidden[attribute])
        by_stay = to_withhold(
            {name: x["stay"][_CELLS] for name, x in groups.items()}, hidden[attribute]
        )
        for name, figures in groups.items():
            figures["hourly"]["confusion"] = figures["stay"]["confusion"] = None
            _alert_figures(figures, coarse=coarse, by_hour=name in by_hour, by_stay=name in by_stay)
            if name in hidden[attribute]:
                _withhold(figures)
    for figures in (model, model["tuned"], *model["thresholds"]):
        if figures:
            _alert_figures(figures, coarse=coarse)
            if figures is not model:  # counts at two thresholds can differ by a few patients
                figures["hourly"]["confusion"] = figures["stay"]["confusion"] = None
    if model["stay"]["recall"].get("withheld"):
        _withhold(model["lead_hours"])
    for point in (*model["recall_by_hour"], model["equal_burden"]):
        if small(*point[_CELLS]):
            _withhold(point)
    model["recall_by_hour"] = _rounded(model["recall_by_hour"], 2)
    for curve in ("curve", "decision_curve"):
        model[curve] = [point for point in model[curve] if not small(*point[_CELLS])]
    if calibration := model["calibration"]:
        bins = calibration["curve"]
        for n in to_withhold({n: x[_CELLS] for n, x in enumerate(bins)}):
            _withhold(bins[n])
    _gaps(model)


def _gaps(model: Node) -> None:
    few = small(model["unscored_patients"])
    if few:
        model |= dict.fromkeys(("unscored_stays", "unscored_hours", "unscored_patients"))
    if few or small(*(fault["stays"] for fault in model["faults"])):
        model["faults"] = [fault | {"stays": None} for fault in model["faults"]]
    if audit := model["audit"]:
        counts = ("stays", "cut_copies_changed", "repeats_changed")
        if small(*(audit[x] for x in counts), *(audit["stays"] - audit[x] for x in counts)):
            audit |= dict.fromkeys((*counts, "p_value"))


def _alert_figures(
    figures: Node, *, coarse: bool, by_hour: bool = False, by_stay: bool = False
) -> None:
    if by_hour or small(*figures[_CELLS]):
        _withhold({x: figures[x] for x in ("hourly", "utility", "bedside")}, but=_AREAS)
    stay = figures["stay"]
    if by_stay or small(*stay[_CELLS]):
        _withhold(stay, but=_AREAS)
    elif coarse:  # the matrix, or a fine recall, would show how few stays it leaves out
        stay |= {"confusion": None} | {x: _rounded(stay[x], 2) for x in ("recall", "precision")}


def _dependants(copy: Node, models: Mapping[str, Node]) -> None:
    """Withhold the differences and criteria from which a withheld figure would follow."""

    def lacks(model: Node, metric: str) -> bool:
        for name in metric.split("."):
            model = model.get(name) or {}
        return bool(model.get("withheld"))

    for comparison in copy["comparisons"]:
        if any(lacks(models[comparison[x]], comparison["metric"]) for x in "ab"):
            _withhold(comparison)
    for pair in copy["similarities"]:
        pair |= {x: _rounded(pair[x], 2) for x in ("risk_correlation", "alert_overlap")}
    for vendor in copy["vendors"].values():
        for judged in vendor["acceptance"]["criteria"]:
            rule, group = judged["criterion"], judged["group"]
            sources = [vendor, *([models[BASELINE + rule["over"]]] if rule["over"] else [])]
            sources = [x["groups"][rule["in_each"]][group] if group else x for x in sources]
            if any(lacks(source, rule["metric"]) for source in sources):
                judged |= {
                    "estimate": dict(_WITHHELD),
                    "outcome": "withheld",
                    "fails_worst_case": False,
                }
            elif rule["metric"].endswith(("stay.recall", "stay.precision")):
                judged["estimate"] = _rounded(judged["estimate"], 2)


def _withhold(node: Node, *, but: Sequence[str] = ()) -> None:
    for inner in _nodes(node, but):
        if "low" in inner:
            inner.update(_WITHHELD)
        if "confusion" in inner:
            inner["confusion"] = None


def _nodes(node: Node, but: Sequence[str]) -> Iterator[Node]:
    yield node
    for name, inner in list(node.items()):
        if isinstance(inner, dict) and name not in but:
            yield from _nodes(inner, but)


def _rounded(item: Any, places: int) -> Any:
    """Round to three significant digits and at most `places` decimals, and drop the cell sizes."""
    if isinstance(item, dict):
        return {
            k: x if k in _SETTINGS else _rounded(x, places) for k, x in item.items() if k != _CELLS
        }
    if isinstance(item, list):
        return [_rounded(x, places) for x in item]
    return round(float(f"{item:.3g}"), places) if isinstance(item, float) else item
