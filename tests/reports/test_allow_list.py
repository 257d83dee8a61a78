"""Every figure is declared, and a copy holds nothing that is not."""

from math import inf
from typing import Annotated, get_args

import pytest
from pydantic import BaseModel

from tests.support import evaluation_of, run_of, skilled
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.reports import allow_list, formatting
from wardproof.reports.allow_list import apply_allow_list, as_published
from wardproof.reports.suppression import withhold
from wardproof.schemas.declarations import Metric, RestsOn, declaration_of
from wardproof.schemas.ehr.summary import Counts
from wardproof.schemas.metric_catalogue import declares_metrics, metric_range
from wardproof.schemas.metrics import UNDEFINED, Estimate, metric_names
from wardproof.schemas.task_names import TaskName
from wardproof.tasks.agent.report.allow_list import SHAREABLE_FIELDS as AGENT_FIELDS
from wardproof.tasks.agent.schemas.metrics import AgentMetrics
from wardproof.tasks.nodules.report.allow_list import SHAREABLE_FIELDS as NODULE_FIELDS
from wardproof.tasks.nodules.schemas.metrics import Performance
from wardproof.tasks.registry import task_named
from wardproof.tasks.risk.report.allow_list import SHAREABLE_FIELDS
from wardproof.tasks.risk.report.sharing import shared_copy
from wardproof.tasks.risk.schemas.evaluation import ModelEvaluation
from wardproof.tasks.risk.schemas.metrics import DetailedMetrics, HeadlineMetrics

SOME = Estimate(value=0.654321, low=0.5, high=0.75)


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
        for field in annotation.model_fields.values():
            yield from models_in(field.annotation)
    for inner in get_args(annotation):
        yield from models_in(inner)


EVALUATIONS = [task_named(name).evaluation for name in get_args(TaskName)]
MODELS = list(dict.fromkeys(model for whole in EVALUATIONS for model in models_in(whole)))
METRICS = [
    pytest.param(model, name, id=f"{model.__name__}.{name}")
    for model in MODELS
    for name, field in model.model_fields.items()
    if Estimate in (field.annotation, *get_args(field.annotation))
]


@pytest.mark.parametrize(("model", "name"), METRICS)
def test_every_figure_of_every_task_is_declared_and_can_be_withheld(model, name):
    field = model.model_fields[name]
    metric = declaration_of(field, Metric)
    assert metric.label[0].isupper()
    assert metric.range[0] < metric.range[1]
    assert metric.style != "percent" or metric.range == (0, 1)
    assert field.is_required() or field.default == UNDEFINED
    if field.annotation is not Estimate:
        assert metric.rests_on is None
        return

    class Holder(BaseModel):
        figure: Annotated[Estimate, metric] = SOME
        cell_patients: list[int] = [11]

    others = set(get_args(RestsOn)) - {metric.rests_on}
    assert as_published(apply_allow_list(Holder(), {}, others))["figure"]["value"] is None
    if metric.rests_on:
        node = apply_allow_list(Holder(), {}, [metric.rests_on])
        assert as_published(node)["figure"]["value"] == round(SOME.value, metric.decimals)
        withhold(node, metric.rests_on)
        assert as_published(node)["figure"]["value"] is None
    if metric.rests_on == "own_cells":
        assert apply_allow_list(Holder(cell_patients=[50, 10]), {}, ["own_cells"])[
            "figure"
        ].withheld


@pytest.mark.parametrize(
    "kinds", [(HeadlineMetrics, DetailedMetrics), (Performance,), (AgentMetrics,)]
)
def test_no_two_figures_of_a_task_have_one_name(kinds):
    names = [formatting.full_label(metric) for kind in kinds for metric in metric_names(kind)]
    assert len(set(names)) == len(names)


def test_a_range_is_found_by_its_path():
    assert metric_range("thresholds.2.utility") == (-inf, 1)
    assert metric_range("froc.0.sensitivity") == metric_range("scores.easy") == (0, 1)
    assert metric_range("signed_scores.easy") == (-inf, inf)


def test_a_metric_that_no_task_declares_has_no_range():
    with pytest.raises(KeyError):
        metric_range("hourly.aurok")


def test_a_task_cannot_give_another_meaning_to_a_metric_of_the_same_name():
    with pytest.raises(TypeError, match="utility names another metric"):

        @declares_metrics
        class Costs(BaseModel):
            utility: Annotated[Estimate, Metric("Utility", range=(0, 100))]


def test_the_list_names_only_fields_that_exist():
    fields = {**allow_list._COMMON_FIELDS, **SHAREABLE_FIELDS, **AGENT_FIELDS, **NODULE_FIELDS}
    for model, names in fields.items():
        assert set(names.split()) <= set(model.model_fields), model


@pytest.fixture(scope="module")
def full():
    stays, labels = synthetic_cohort(2000, seed=6)
    return evaluation_of(stays, labels, [run_of("v", skilled(stays, labels, 0.7))], subgroups=[])


def with_vendor(full, vendor):
    return full.model_copy(update={"vendors": {"v": vendor}})


def test_a_newly_added_field_is_withheld(full):
    class Later(ModelEvaluation):
        undeclared: Estimate = SOME
        unplaced: Annotated[Estimate, Metric("NPV")] = SOME
        of_another_task: Annotated[Estimate, Metric("NPV", rests_on="matches")] = SOME
        placed: Annotated[Estimate, Metric("NPV", rests_on="hourly_cells")] = SOME
        deaths: int | None
        remark: str = ""
        by_nurse: dict[str, int]

    added = {"deaths": 3, "remark": "bed 4", "by_nurse": {"Ann": 1}}
    node = apply_allow_list(
        Later(**dict(full.vendors["v"]), **added), SHAREABLE_FIELDS, ["labels", "hourly_cells"]
    )
    copy = Later.model_validate(as_published(node))
    assert all(
        estimate.withheld for estimate in (copy.undeclared, copy.unplaced, copy.of_another_task)
    )
    assert (copy.placed.value, copy.deaths, copy.remark, copy.by_nurse) == (0.654, None, "", {})


def test_a_field_that_is_taken_off_the_list_leaves_the_copy(full, monkeypatch):
    assert shared_copy(full).cohort.median_age
    shorter = allow_list._COMMON_FIELDS[Counts].replace("median_age", "")
    monkeypatch.setitem(allow_list._COMMON_FIELDS, Counts, shorter)
    assert shared_copy(full).cohort.median_age is None


@pytest.mark.parametrize(
    ("reason", "withheld"),
    [
        ("it rests on fewer than 10 septic patients", True),
        ("it rests on too few patients", True),
        ("it rests on 3 patients", True),
        ("it rests on fewer than 50 septic patients", False),
        ("over 5% of 1,000 resamples leave it undefined", False),
    ],
)
def test_a_copy_gives_away_no_count_in_why_a_figure_has_no_interval(full, reason, withheld):
    utility = Estimate(value=0.4, low=None, high=None, no_interval=reason)
    copy = shared_copy(with_vendor(full, full.vendors["v"].model_copy(update={"utility": utility})))
    assert reason not in copy.model_dump_json()
    shared = copy.vendors["v"].utility
    assert (shared.withheld, bool(shared.no_interval)) == (withheld, not withheld)
