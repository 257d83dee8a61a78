"""A copy of a sepsis evaluation that may leave the hospital, under the rules of any copy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wardproof.reports.allow_list import CELLS, Node, published, small
from wardproof.reports.suppression import (
    begin_copy,
    to_withhold,
    unshareable_groups,
    withhold,
    withhold_dependants,
    without_few_reads,
    without_flow,
    without_groups,
)
from wardproof.schemas.declarations import RestsOn
from wardproof.schemas.ehr.import_summary import MIN_CELL_PATIENTS
from wardproof.schemas.ehr.summary import CohortSummary
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import ALWAYS, BASELINE, ENSEMBLE
from wardproof.tasks.risk.report.allow_list import SHAREABLE_FIELDS
from wardproof.tasks.risk.schemas.evaluation import RiskEvaluation

_COUNTED: tuple[RestsOn, ...] = ("before_onset", "hourly_cells", "stay_cells", "silencing")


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


def shared_copy(evaluation: RiskEvaluation, vendor: str | None = None) -> RiskEvaluation:
    """Return the copy for anyone, or for one vendor, who sees itself and the baselines only."""
    if small(*evaluation.cohort.cell_patients):
        raise InputError(
            f"The cohort has fewer than {MIN_CELL_PATIENTS} septic, or never-septic, "
            "patients, so none of its "
            "figures can be shared. Validate on a larger cohort."
        )
    copy = begin_copy(evaluation, vendor, SHAREABLE_FIELDS, _COUNTED)
    if vendor:
        _keep_only(copy, vendor)
    coarse = small(*copy["cohort"]["flow"][CELLS], *copy["cohort"]["flow"]["excluded"].values())
    attributes = _attributes(evaluation.cohort)
    _cohort(copy, attributes, coarse=coarse)
    models = copy["vendors"] | {BASELINE + name: x for name, x in copy["baselines"].items()}
    sample = (copy["labels"]["adjudication"] or {}).get("sample") or {}
    for model in models.values():
        _model(model, attributes, coarse=coarse)
        _gaps(model, (sample if evaluation.labels.weighted else copy["cohort"])["patients"])
        if model["tuned"] and ALWAYS in models:
            model["tuned"]["over_always"].withheld |= models[ALWAYS]["utility"].withheld
    if ensemble := copy["ensemble"]:
        _alert_figures(ensemble, coarse=coarse)
        models[ENSEMBLE] = ensemble
    without_groups(copy, {name: x.hidden for name, x in attributes.items()})
    withhold_dependants(copy, models)
    _from_export(copy, models)
    without_few_reads(copy)
    if evaluation.labels.weighted:  # a weighted count gives away the reads in each stratum
        for model in models.values():
            _without_matrices(model)
    return RiskEvaluation.model_validate(published(copy))


def _keep_only(copy: Node, vendor: str) -> None:
    copy |= {"ensemble": None, "rank_agreement": []}
    for part in ("comparisons", "similarities"):
        copy[part] = [x for x in copy[part] if x["a"] == vendor and x["b"].startswith(BASELINE)]


def _attributes(cohort: CohortSummary) -> dict[str, _Attribute]:
    attributes, unshareable = {}, unshareable_groups(cohort)
    for attribute, groups in cohort.groups.items():
        holders = {parent for x in groups.values() for parent in x.inside.items()}
        parents = sorted((x, name) for x, name in holders if name not in unshareable[x])
        families = [
            list(groups),
            *([name for name, x in groups.items() if y in x.inside.items()] for y in parents),
        ]
        cells = {name: x.cell_patients for name, x in groups.items()}
        hidden = _Attribute(families, unshareable[attribute]).to_withhold(cells)
        attributes[attribute] = _Attribute(families, hidden)
    return attributes


def _cohort(copy: Node, attributes: Mapping[str, _Attribute], *, coarse: bool) -> None:
    """An attribute with a withheld group loses all its counts, and a withheld site its name."""
    cohort = copy["cohort"]
    for attribute, groups in cohort["groups"].items():
        for name in groups if attributes[attribute].hidden else ():
            groups[name] = dict.fromkeys(groups[name].keys() - {CELLS, "inside"})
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


def _model(model: Node, attributes: Mapping[str, _Attribute], *, coarse: bool) -> None:
    for key, groups in model["groups"].items():
        attribute = attributes[key]
        by_hour = attribute.to_withhold({name: _hourly_cells(x) for name, x in groups.items()})
        by_stay = attribute.to_withhold({name: x["stay"][CELLS] for name, x in groups.items()})
        for name, figures in groups.items():
            _without_matrices(figures)
            _alert_figures(figures, coarse=coarse, by_hour=name in by_hour, by_stay=name in by_stay)
            withhold(figures, "silencing")
    for figures in (model, model["tuned"], *model["thresholds"]):
        if figures:
            _alert_figures(figures, coarse=coarse)
            if figures is not model:  # counts at two thresholds can differ by a few patients
                _without_matrices(figures)
    for curve in ("curve", "decision_curve"):
        model[curve] = [point for point in model[curve] if not small(*point[CELLS])]
    if calibration := model["calibration"]:
        bins = calibration["curve"]
        for n in to_withhold({n: x[CELLS] for n, x in enumerate(bins)}):
            withhold(bins[n])


def _from_export(copy: Node, models: Mapping[str, Node]) -> None:
    """Other labels or hours can differ from the report's by a few patients, so no count is kept."""
    for part in (*copy["definitions"].values(), *filter(None, [copy["before_action"]])):
        few = small(*part[CELLS])
        part["models"] = {x: y for x, y in part["models"].items() if x in models and not few}
        for name, figures in part["models"].items():
            # Under the report's own definition, these are the very figures that it may withhold.
            own = models[name]
            by_hour, by_stay = (x["recall"].withheld for x in (own["hourly"], own["stay"]))
            _alert_figures(figures, coarse=True, by_hour=by_hour, by_stay=by_stay)
            _without_matrices(figures)
            if copy["audience"] == "vendor" and "rank" in figures:
                figures["rank"] = None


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
    if by_hour or small(*_hourly_cells(figures)):
        withhold(figures, "hourly_cells", "silencing")
        figures["hourly"]["confusion"] = None
    caught, *_, caught_despite_silencing, _, missed_with_silencing = figures[CELLS]
    if small(caught - caught_despite_silencing, missed_with_silencing):
        withhold(figures, "silencing")
    stay = figures["stay"]
    alerted_in_time, _, not_alerted_in_time, _ = stay[CELLS]
    if small(alerted_in_time + not_alerted_in_time):
        withhold(figures, "before_onset")
    if by_stay or small(*stay[CELLS]):
        withhold(figures, "stay_cells")
        stay["confusion"] = None
    elif coarse:  # the matrix, or a fine recall, would show how few stays it leaves out
        stay["confusion"] = None
        stay["recall"].rough = stay["precision"].rough = True


def _hourly_cells(figures: Node) -> list[int]:
    """Leave out the last, those missed with silencing, on whom only one figure rests."""
    return list(figures[CELLS][:-1])


def _without_matrices(figures: Node) -> None:
    figures["hourly"]["confusion"] = figures["stay"]["confusion"] = None
