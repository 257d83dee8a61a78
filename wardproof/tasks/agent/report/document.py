"""Assemble the PDF and the workbook of a report on agents."""

from collections.abc import Iterable, Iterator

import numpy as np

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block
from wardproof.reports.charts.canvas import chart, column, series
from wardproof.reports.first_page import first_page, tried
from wardproof.reports.sections import criteria, signature
from wardproof.reports.typesetting import PageFrame, typeset
from wardproof.reports.workbook import Row, estimates, flat, notes, workbook
from wardproof.schemas.evidence import Evidence
from wardproof.tasks.agent.report import background, findings, summary
from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation
from wardproof.tasks.agent.schemas.metrics import AgentMetrics, Suspicion
from wardproof.tasks.risk.report import labels, privacy, quality, reference

_SUBJECT = "Sepsis agent validation"


def render_pdf(evaluation: AgentEvaluation, evidence: Evidence) -> bytes:
    blocks = [
        *_first_page(evaluation, evidence),
        *criteria.blocks(evaluation),
        *background.stays(evaluation),
        *labels.blocks(evaluation),
        *background.agents(evaluation),
        *reference.of_readers(evaluation),
        *_findings(evaluation),
        *background.methods(evaluation),
        *quality.blocks(evaluation),
        *privacy.blocks(evaluation),
        *signature.blocks(evidence),
    ]
    return typeset(_SUBJECT, blocks, PageFrame.of(evaluation), evidence)


def render_workbook(evaluation: AgentEvaluation) -> bytes:
    return workbook(_tables(evaluation))


def _first_page(evaluation: AgentEvaluation, evidence: Evidence) -> Iterator[Block]:
    answers = [*summary.to_the_committee(evaluation), ("What else was tried?", tried(evidence))]
    yield from first_page(
        _SUBJECT, summary.tested(evaluation), summary.warnings(evaluation), answers
    )
    yield from findings.side_by_side(evaluation)


def _findings(evaluation: AgentEvaluation) -> Iterator[Block]:
    yield b.section("scores", "Task scores", new_page=False)
    if evaluation.episodes.pairs != 0:
        yield b.picture(
            _chart(evaluation), "Each agent's signed score on each task, with intervals"
        )
    yield from findings.scores(evaluation)
    yield b.section("suspicion", "Suspicion and labs", new_page=False)
    yield from findings.suspicion(evaluation)
    yield b.together(b.heading("Labs used"), *findings.labs(evaluation))
    if len(evaluation.episodes.tasks) > 1:
        yield b.section("safety", "Safety", new_page=False)
        yield from findings.safety(evaluation)
        title = b.section("outcomes", "Off-policy estimates", new_page=False)
        yield b.together(title, *findings.off_policy(evaluation))
        yield b.section("agreement", "Agreement with clinicians", new_page=False)
        yield from findings.agreement(evaluation)
    if groups := [x for x, own in evaluation.cohort.groups.items() if len(own) > 1]:
        yield b.section("groups", "Suspicion by group", new_page=False)
        yield from (findings.by_group(evaluation, x) for x in groups)
        yield b.note("Pairs are not matched within groups, so groups have no task scores.")


def _chart(evaluation: AgentEvaluation) -> str:
    lines, tasks = series(evaluation), evaluation.episodes.tasks
    rows = np.arange(len(lines))
    with chart(len(tasks), 0.8 + 0.22 * len(lines), (), left=1.9) as drawn:
        for axes, task in zip(drawn.axes, tasks, strict=True):
            found = [getattr(x.model.signed_scores, task) for x in lines]
            colours = [x.look["color"] for x in lines]
            axes.axvline(0, color="#55616d", linewidth=0.8)
            axes.hlines(rows, column(found, "low"), column(found, "high"), colours, linewidth=1.4)
            axes.scatter(column(found, "value"), rows, c=colours, s=16, zorder=3)
            axes.set_yticks(rows, [x.label * (axes is drawn.axes[0]) for x in lines])
            axes.set(title=task.capitalize(), xlabel="Signed score", ylim=(len(lines) - 0.5, -0.5))
            axes.tick_params(axis="y", length=0)
            axes.locator_params(axis="x", nbins=4)
    return drawn.svg


def _tables(evaluation: AgentEvaluation) -> Iterator[tuple[str, Iterable[Row]]]:
    yield "About", notes(evaluation, summary.tested(evaluation), *summary.warnings(evaluation))
    titles = ("Models", "Criteria", "Figures", "By group", "Off-policy")
    sheets: dict[str, list[Row]] = {x: [] for x in titles}
    for key, x in formatting.models(evaluation).items():
        start, verdict = {"model": key}, {"verdict": x.acceptance and x.acceptance.verdict}
        about = x.model_dump(include={"display_name", "rank", "status", "unscored_hours"})
        sheets["Models"].append(start | about | verdict)
        if formatting.withheld(x):
            continue
        sheets["Criteria"] += (
            start | flat(y) for y in (x.acceptance.criteria if x.acceptance else ())
        )
        sheets["Figures"] += estimates(start, x, AgentMetrics)
        for attribute, groups in x.groups.items():
            for value, own in groups.items():
                group = start | {"attribute": attribute, "group": value}
                sheets["By group"] += estimates(group, own, Suspicion)
        if found := x.off_policy:
            facts = found.model_dump(
                include={"effective_sample_size", "hidden_odds_ratio", "not_estimable"}
            )
            sheets["Off-policy"] += estimates(start | facts, found, type(found))
    yield from sheets.items()
    yield "Comparisons", map(flat, evaluation.comparisons)
