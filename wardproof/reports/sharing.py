"""A copy of a sepsis evaluation that may leave the hospital, under the rules of any copy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wardproof.reports.suppression import (
    CELLS,
    Node,
    begin_copy,
    nodes,
    rough,
    rounded,
    small,
    to_withhold,
    withhold,
    withhold_dependants,
    without_few_reads,
    without_flow,
    without_funnel,
    without_intake,
)
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import BASELINE, ENSEMBLE, Evaluation
from wardproof.schemas.intake import FEWEST

_AREAS = ("auroc", "auprc", "time_matched_auroc")  # they rest on no cell of a confusion matrix
_NOT_COUNTS = ("rules_version", "same_as_reference")


@dataclass(frozen=True)
class _Attribute:
    """`families` are the sets of its groups that add up to a known total.

    That is all of them, and those inside any one group of another attribute, as wards in a site.
    """

    families: list[list[str]]
    hidden: frozenset[str] = frozenset()

    def to_withhold(self, cells: Mapping[str, Sequence[int]]) -> frozenset[str]:
        hidden, before = self.hidden, None
        while hidden != before:
            before = hidden
            for family in self.families:
                hidden |= to_withhold({name: cells[name] for name in family}, hidden)
        return hidden


def shared_copy(evaluation: Evaluation, vendor: str | None = None) -> Evaluation:
    """Return the copy for anyone, or for one vendor, who sees itself and the baselines only."""
    if small(*evaluation.cohort.cell_patients):
        raise InputError(
            f"The cohort has fewer than {FEWEST} septic, or never-septic, patients, so none of its "
            "figures can be shared. Validate on a larger cohort."
        )
    copy = begin_copy(evaluation, vendor)
    if vendor:
        _keep_only(copy, vendor)
    coarse = small(*copy["cohort"]["flow"][CELLS], *copy["cohort"]["flow"]["excluded"].values())
    attributes = _cohort(copy, coarse=coarse)
    models = copy["vendors"] | {BASELINE + name: x for name, x in copy["baselines"].items()}
    sample = (copy["labels"]["adjudication"] or {}).get("sample") or {}
    for model in models.values():
        _model(model, attributes, coarse=coarse)
        _gaps(model, (sample if evaluation.labels.weighted else copy["cohort"])["patients"])
        model["alert_review"] = None
    if ensemble := copy["ensemble"]:
        _alert_figures(ensemble, coarse=coarse)
        models[ENSEMBLE] = ensemble
    withhold_dependants(copy, models)
    _from_export(copy, models)
    without_few_reads(copy)
    if evaluation.labels.weighted:  # a weighted count gives away the reads in each stratum
        for node in nodes(copy, ()):
            node |= dict.fromkeys(node.keys() & {"confusion"})
    return Evaluation.model_validate(rounded(copy, 3))


def _keep_only(copy: Node, vendor: str) -> None:
    copy |= {"ensemble": None, "rank_agreement": []}
    for part in ("comparisons", "similarities"):
        copy[part] = [x for x in copy[part] if x["a"] == vendor and x["b"].startswith(BASELINE)]


def _cohort(copy: Node, *, coarse: bool) -> dict[str, _Attribute]:
    """Withhold the small groups. An attribute with any loses all its counts."""
    cohort, attributes = copy["cohort"], {}
    for attribute, groups in cohort["groups"].items():
        inside = {name: counts.pop("inside", {}).items() for name, counts in groups.items()}
        parents = sorted({parent for own in inside.values() for parent in own})
        families = [
            list(groups),
            *([x for x in groups if parent in inside[x]] for parent in parents),
        ]
        hidden = _Attribute(families).to_withhold({name: x[CELLS] for name, x in groups.items()})
        attributes[attribute] = _Attribute(families, hidden)
        for name in groups if hidden else ():
            groups[name] = dict.fromkeys(groups[name].keys() - {CELLS})
    cohort["flow"]["septic_stays_time_matched"] = None  # the few that it lacks would show
    if coarse:
        without_flow(cohort)
    measured = {x for variable in cohort["variables"].values() for x in variable["density_by_site"]}
    sites = attributes["site"].hidden | (measured - cohort["groups"]["site"].keys())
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
    return attributes


def _model(model: Node, attributes: Mapping[str, _Attribute], *, coarse: bool) -> None:
    for key, groups in model["groups"].items():
        attribute = attributes[key]
        by_hour = attribute.to_withhold({name: x[CELLS] for name, x in groups.items()})
        by_stay = attribute.to_withhold({name: x["stay"][CELLS] for name, x in groups.items()})
        for name, figures in groups.items():
            figures["hourly"]["confusion"] = figures["stay"]["confusion"] = None
            _alert_figures(figures, coarse=coarse, by_hour=name in by_hour, by_stay=name in by_stay)
            withhold(figures["bedside"]["silenced"]["septic_stays_caught"])
            if name in attribute.hidden:
                withhold(figures)
    for figures in (model, model["tuned"], *model["thresholds"]):
        if figures:
            _alert_figures(figures, coarse=coarse)
            if figures is not model:  # counts at two thresholds can differ by a few patients
                figures["hourly"]["confusion"] = figures["stay"]["confusion"] = None
    if model["stay"]["recall"].get("withheld"):
        withhold(model["lead_hours"])
    for point in (*model["recall_by_hour"], model["equal_burden"]):
        if small(*point[CELLS]):
            withhold(point)
    for curve in ("curve", "decision_curve"):
        model[curve] = [point for point in model[curve] if not small(*point[CELLS])]
    if calibration := model["calibration"]:
        bins = calibration["curve"]
        for n in to_withhold({n: x[CELLS] for n, x in enumerate(bins)}):
            withhold(bins[n])


def _from_export(copy: Node, models: Mapping[str, Node]) -> None:
    """Other labels or hours can differ from the report's by a few patients, so no count is kept."""
    without_intake(copy["cohort"])
    for labels in (copy["labels"], *copy["definitions"].values()):
        without_funnel(labels)
    for part in (*copy["definitions"].values(), *filter(None, [copy["before_action"]])):
        part |= {x: None for x, y in part.items() if isinstance(y, int) and x not in _NOT_COUNTS}
        few = small(*part.get(CELLS, ()))
        part["models"] = {x: y for x, y in part["models"].items() if x in models and not few}
        for name, figures in part["models"].items():
            # Under the report's own definition, these are the very figures that it may withhold.
            own = models[name]
            by_hour, by_stay = (x["recall"].get("withheld") for x in (own["hourly"], own["stay"]))
            _alert_figures(figures, coarse=True, by_hour=by_hour, by_stay=by_stay)
            figures["hourly"]["confusion"] = None
            if copy["audience"] == "vendor" and "rank" in figures:
                figures["rank"] = None
            if flagged := figures.get("flagged"):
                flagged["septic_stays"] = None
                if small(*flagged[CELLS]):
                    withhold(flagged)


def _gaps(model: Node, patients: int) -> None:
    few = small(model["unscored_patients"], patients - model["unscored_patients"])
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
    if by_hour or small(*figures[CELLS]):
        withhold({x: figures[x] for x in ("hourly", "utility", "bedside")}, but=_AREAS)
    caught, *_, caught_despite_silencing = figures[CELLS][:5]
    if small(caught - caught_despite_silencing):
        withhold(figures["bedside"]["silenced"]["septic_stays_caught"])
    stay = figures["stay"]
    if by_stay or small(*stay[CELLS]):
        withhold(stay, but=_AREAS)
    elif coarse:  # the matrix, or a fine recall, would show how few stays it leaves out
        stay |= {"confusion": None} | {x: rough(stay[x]) for x in ("recall", "precision")}
