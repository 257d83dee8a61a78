"""Assemble the PDF and the workbook of a report on agents."""

from collections.abc import Iterable, Iterator

import numpy as np

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block
from wardproof.reports.charts.canvas import chart, column, series
from wardproof.reports.first_page import describe_attempts, first_page
from wardproof.reports.sections import criteria, signature
from wardproof.reports.typesetting import PageFrame, typeset
from wardproof.reports.workbook import Row, as_flat_row, estimate_rows, note_rows, workbook
from wardproof.schemas.evidence import Evidence
from wardproof.tasks.agent.report import background, findings, summary
from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation
from wardproof.tasks.agent.schemas.metrics import AgentMetrics, Suspicion
from wardproof.tasks.agent.schemas.off_policy import OffPolicy
from wardproof.tasks.risk.report import labels, privacy, quality, reference

_SUBJECT = "Sepsis agent validation"


def render_pdf(evaluation: AgentEvaluation, evidence: Evidence) -> bytes:
    """Return the report as a PDF."""
    blocks = [
        *_first_page(evaluation, evidence),
        *criteria.blocks(evaluation),
        *background.stays_section(evaluation),
        *labels.blocks(evaluation),
        *background.agents_section(evaluation),
        *reference.readers_section(evaluation),
        *_findings(evaluation),
        *background.methods_section(evaluation),
        *quality.blocks(evaluation),
        *privacy.blocks(evaluation),
        *signature.blocks(evidence),
    ]
    return typeset(_SUBJECT, blocks, PageFrame.of(evaluation), evidence)


def render_workbook(evaluation: AgentEvaluation) -> bytes:
    """Return the report's tables as an Excel workbook."""
    return workbook(_sheets(evaluation))


def _first_page(evaluation: AgentEvaluation, evidence: Evidence) -> Iterator[Block]:
    answers = [
        *summary.key_questions(evaluation),
        ("What else was tried?", describe_attempts(evidence)),
    ]
    yield from first_page(
        _SUBJECT, summary.tested(evaluation), summary.warnings(evaluation), answers
    )
    yield from findings.side_by_side(evaluation)


def _findings(evaluation: AgentEvaluation) -> Iterator[Block]:
    yield b.section("scores", "Task scores", new_page=False)
    if evaluation.episodes.pairs != 0:
        yield b.picture(
            _score_chart(evaluation), "Each agent's signed score on each task, with intervals"
        )
    yield from findings.score_tables(evaluation)
    yield b.section("suspicion", "Suspicion and labs", new_page=False)
    yield from findings.suspicion_tables(evaluation)
    yield b.together(b.heading("Labs used"), *findings.lab_table(evaluation))
    if len(evaluation.episodes.tasks) > 1:
        yield b.section("safety", "Safety", new_page=False)
        yield from findings.safety_tables(evaluation)
        title = b.section("outcomes", "Off-policy estimates", new_page=False)
        yield b.together(title, *findings.off_policy_table(evaluation))
        yield b.section("agreement", "Agreement with clinicians", new_page=False)
        yield from findings.agreement_tables(evaluation)
    attributes = [name for name, groups in evaluation.cohort.groups.items() if len(groups) > 1]
    if attributes:
        yield b.section("groups", "Suspicion by group", new_page=False)
        yield from (findings.group_table(evaluation, attribute) for attribute in attributes)
        yield b.note("Pairs are not matched within groups, so groups have no task scores.")


def _score_chart(evaluation: AgentEvaluation) -> str:
    """Draw each agent's signed score and its interval, with a panel for each task, as SVG."""
    lines = series(evaluation)
    tasks = evaluation.episodes.tasks
    rows = np.arange(len(lines))
    with chart(len(tasks), 0.8 + 0.22 * len(lines), (), left=1.9) as figure:
        for axes, task in zip(figure.axes, tasks, strict=True):
            scores = [getattr(line.model.signed_scores, task) for line in lines]
            colours = [line.look["color"] for line in lines]
            axes.axvline(0, color="#55616d", linewidth=0.8)
            axes.hlines(rows, column(scores, "low"), column(scores, "high"), colours, linewidth=1.4)
            axes.scatter(column(scores, "value"), rows, c=colours, s=16, zorder=3)
            axes.set_yticks(rows, [line.label if axes is figure.axes[0] else "" for line in lines])
            axes.set(title=task.capitalize(), xlabel="Signed score", ylim=(len(lines) - 0.5, -0.5))
            axes.tick_params(axis="y", length=0)
            axes.locator_params(axis="x", nbins=4)
    return figure.svg


def _sheets(evaluation: AgentEvaluation) -> Iterator[tuple[str, Iterable[Row]]]:
    """Yield the title and rows of each sheet of the workbook."""
    yield "About", note_rows(evaluation, summary.tested(evaluation), *summary.warnings(evaluation))
    titles = ("Models", "Criteria", "Figures", "By group", "Off-policy")
    sheets: dict[str, list[Row]] = {title: [] for title in titles}
    for key, agent in formatting.ranked_models(evaluation).items():
        start = {"model": key}
        about = agent.model_dump(include={"display_name", "rank", "status", "unscored_hours"})
        verdict = agent.acceptance.verdict if agent.acceptance else None
        sheets["Models"].append(start | about | {"verdict": verdict})
        if formatting.why_no_metrics(agent):
            continue
        if agent.acceptance:
            sheets["Criteria"] += (
                start | as_flat_row(result) for result in agent.acceptance.criteria
            )
        sheets["Figures"] += estimate_rows(start, agent, AgentMetrics)
        for attribute, groups in agent.groups.items():
            for value, suspicion in groups.items():
                group = start | {"attribute": attribute, "group": value}
                sheets["By group"] += estimate_rows(group, suspicion, Suspicion)
        if agent.off_policy:
            facts = agent.off_policy.model_dump(
                include={"effective_sample_size", "hidden_odds_ratio", "not_estimable"}
            )
            sheets["Off-policy"] += estimate_rows(start | facts, agent.off_policy, OffPolicy)
    yield from sheets.items()
    yield "Comparisons", map(as_flat_row, evaluation.comparisons)
