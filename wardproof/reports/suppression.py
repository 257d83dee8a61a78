"""The rules for a copy of any evaluation that may leave the hospital.

No cell of 1 to 10 patients is shown, nor one from which such a cell could be worked out. A copy
starts from what the allow-list lets through, and these rules only take away.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

from wardproof.reports.allow_list import CELLS, Fields, Node, SharedEstimate, allowed, small
from wardproof.schemas.declarations import RestsOn
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import BASELINE, AnyCohortSummary, AnyEvaluation

K = TypeVar("K")

_IN_ANY_TASK: tuple[RestsOn, ...] = ("labels", "own_cells", "its_metric")
_JUDGED_APART = ("groups", "tuned")  # these parts of a model have cells of their own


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


def unshareable_groups(cohort: AnyCohortSummary) -> dict[str, frozenset[str]]:
    """Return each attribute's groups that are small, or too close to other groups.

    Some stored reports do not say which are too close. They keep one attribute's groups, which
    cannot overlap.
    """
    shareable = cohort.shareable_groups
    if shareable is None:
        shareable = {}
        for attribute, groups in cohort.groups.items():
            hidden = to_withhold({name: x.cell_patients for name, x in groups.items()})
            if len(groups) == 1 or not any(len(cohort.groups[x]) > 1 for x in shareable):
                kept = [name for name in groups if name not in hidden]
                shareable |= {attribute: kept} if kept else {}
    return {x: frozenset(own) - set(shareable.get(x, ())) for x, own in cohort.groups.items()}


def begin_copy(
    evaluation: AnyEvaluation, vendor: str | None, fields: Fields, counted: Collection[RestsOn]
) -> Node:
    """Return what the allow-list lets through, but in a vendor's copy no other vendor or rank.

    `counted` are the sets of patients that the task's own rules check.
    """
    copy = allowed(evaluation, fields, (*_IN_ANY_TASK, *counted))
    copy["audience"] = "vendor" if vendor else "anyone"
    if not vendor:
        return copy
    if vendor not in copy["vendors"]:
        raise InputError(
            f"The report has no vendor {vendor}. Use one of: {', '.join(copy['vendors'])}."
        )
    return copy | {"vendors": {vendor: copy["vendors"][vendor] | {"rank": None}}}


def without_groups(copy: Node, hidden: Mapping[str, Collection[str]]) -> None:
    """Leave these groups out, names and all, and any attribute that then has none."""
    for part in (copy["cohort"], *copy["vendors"].values(), *copy.get("baselines", {}).values()):
        kept = {
            attribute: {name: x for name, x in groups.items() if name not in hidden[attribute]}
            for attribute, groups in part["groups"].items()
        }
        part["groups"] = {attribute: groups for attribute, groups in kept.items() if groups}


def without_flow(cohort: Node) -> None:
    flow = cohort["flow"]
    flow |= dict.fromkeys(flow.keys() - {CELLS}) | {"excluded": dict.fromkeys(flow["excluded"])}


def without_few_reads(copy: Node) -> None:
    """Keep the agreement, roughly, but no count of stays if any is small."""
    if not (summary := copy["labels"]["adjudication"]):
        return
    counts = ("settled_by_readers", "settled_by_arbiter", "unsettled")
    summary["agreement"]["pairwise_agreement"].rough = True
    coarse = copy["cohort"]["flow"]["imported_stays"] is None
    if coarse or small(*(summary[x] for x in counts)):
        summary |= dict.fromkeys(("asked", *counts))
    if summary["sample"]:
        summary["sample"] |= dict.fromkeys(("stays", "patients") if coarse else ())


def withhold_dependants(copy: Node, models: Mapping[str, Node]) -> None:
    """Withhold the differences and criteria from which a withheld figure would follow.

    A criterion's rows for the groups that are left out become one row, with no name.
    """
    for comparison in copy["comparisons"]:
        sources = [_figure_at(models[comparison[x]], comparison["metric"]) for x in "ab"]
        comparison["difference"].withheld |= any(not x or x.withheld for x in sources)
    for vendor in copy["vendors"].values():
        rows: list[Node] = []
        for _, of_criterion in groupby(vendor["acceptance"]["criteria"], itemgetter("criterion")):
            own = list(of_criterion)
            for judged in own:
                _follow_its_metric(judged, vendor, models)
            rows += [x for x in own if x["group"] is not None]
            rows += [x for x in own if x["group"] is None][:1]
        vendor["acceptance"]["criteria"] = rows


def _follow_its_metric(judged: Node, vendor: Node, models: Mapping[str, Node]) -> None:
    rule, found = judged["criterion"], judged["estimate"]
    owners = [vendor, *([models[BASELINE + rule["over"]]] if rule.get("over") else [])]
    if rule["in_each"]:
        owners = [x["groups"].get(rule["in_each"], {}).get(judged["group"]) for x in owners]
        if not all(owners):
            judged["group"], found.withheld = None, True
    for owner in filter(None, owners):
        if source := _figure_at(owner, rule["metric"]):
            found.withheld |= source.withheld
            found.rough |= source.rough
            found.places = source.places
        else:
            found.withheld |= found.estimate.value is not None
    if found.withheld:
        judged |= {"outcome": "withheld", "fails_worst_case": False}


def _figure_at(node: Node, metric: str) -> SharedEstimate | None:
    *above, name = metric.split(".")
    for part in above:
        node = node.get(part) or {}
    return node.get(name)


def figures_of(node: Node, *resting_on: RestsOn) -> Iterator[SharedEstimate]:
    """Yield a model's or a group's figures: those that rest on these patients, or else all."""
    for name, inner in node.items():
        if isinstance(inner, SharedEstimate) and (not resting_on or inner.rests_on in resting_on):
            yield inner
        elif isinstance(inner, dict) and name not in _JUDGED_APART:
            yield from figures_of(inner, *resting_on)


def withhold(node: Node, *resting_on: RestsOn) -> None:
    for figure in figures_of(node, *resting_on):
        figure.withheld = True


def roughen(node: Node, *resting_on: RestsOn) -> None:
    """Keep two decimals."""
    for figure in figures_of(node, *resting_on):
        figure.rough = True
