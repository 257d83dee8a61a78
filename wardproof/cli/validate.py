"""The commands that give metrics: `demo`, `validate`, `score` and `plan size`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wardproof import InputError
from wardproof.cli.options import CohortName, Out, PlanFile, Workspace, command_group, open_session
from wardproof.schemas.task_names import TaskName

if TYPE_CHECKING:
    from wardproof.schemas.evaluation import AnyEvaluation

app = command_group("")
plan_app = command_group("Plan a validation.")


@app.command()
def demo(
    context: typer.Context,
    out: Out,
    task: Annotated[TaskName, typer.Option(help="The kind of model.")] = "sepsis",
    plan: PlanFile = None,
    workspace: Workspace = None,
) -> None:
    """Validate the bundled models on synthetic patients, and open a round to try."""
    from wardproof.cli.display import print_table
    from wardproof.pipeline.demo import demo

    with open_session(context, workspace) as session:
        result = demo(session, out, task=task, plan_path=plan)
    status = _conclude(result.evaluation, out)
    print("\nTo explore the cases and results, run `wardproof viewer` and sign in:\n")
    rows = [
        (account, password or f"none: see `wardproof account reset {account}`")
        for account, password in result.passwords.items()
    ]
    print_table(("Account", "One-time password"), rows)
    raise typer.Exit(status)


@app.command()
def validate(
    context: typer.Context,
    cohort: CohortName,
    out: Out,
    vendor: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="NAME, NAME@VERSION or a vendor.yaml. Repeat for more."),
    ] = None,
    labels: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The label set. [default: source, or the only one]"),
    ] = None,
    plan: PlanFile = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Shards to run side by side, on each machine."),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run the shards on the cluster at tls://HOST:PORT."),
    ] = None,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Run the vendors again, though they have finished.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 unless every vendor passes the plan.")
    ] = False,
    workspace: Workspace = None,
) -> None:
    """Run vendors on a cohort and write the report. Repeat the command to resume."""
    from wardproof.pipeline.validate import validate

    with open_session(context, workspace) as session:
        evaluation = validate(
            session,
            cohort,
            vendor or (),
            out,
            labels_name=labels,
            plan_path=plan,
            jobs=jobs,
            rerun=rerun,
            scheduler=scheduler,
        )
    raise typer.Exit(_conclude(evaluation, out, strict=strict))


@app.command()
def score(
    labels: Annotated[Path, typer.Argument(help="A folder or archive of labelled .psv files.")],
    predictions: Annotated[Path, typer.Argument(help="One of .psv files with the same names.")],
    official: Annotated[
        bool, typer.Option("--official", help="Print what the challenge's scorer would.")
    ] = False,
    resamples: Annotated[
        int | None, typer.Option(min=0, max=100_000, metavar="N", help="[default: 1000]")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    plan: PlanFile = None,
) -> None:
    """Score predictions that are in the PhysioNet 2019 challenge's format."""
    from wardproof.cli.display import TerminalProgress, print_table
    from wardproof.tasks.risk.report.summary import score_rows
    from wardproof.tasks.risk.score import score_folders, score_officially

    if official:
        if plan:
            raise InputError("--official uses the challenge's own parameters. Leave out --plan.")
        _print_official(score_officially(labels, predictions, TerminalProgress()), as_json)
        return
    model = score_folders(labels, predictions, plan, resamples, TerminalProgress())
    if as_json:
        print(model.model_dump_json(indent=1))
    else:
        print_table(("Figure", "Value (95% interval)"), score_rows(model))
    raise typer.Exit(0 if model.status == "complete" else 1)


def _print_official(scores: dict[str, float], as_json: bool) -> None:
    if as_json:
        named = {key.lower().replace("-", "_"): value for key, value in scores.items()}
        finite = {key: value if math.isfinite(value) else None for key, value in named.items()}
        print(json.dumps(finite))
    else:
        print("|".join(scores), "|".join(map(str, scores.values())), sep="\n")


def _conclude(evaluation: "AnyEvaluation", out: Path, *, strict: bool = False) -> int:
    """Print the summary, and return the exit status."""
    from wardproof.cli.display import plain, print_table
    from wardproof.reports.missing_intervals import terminal_notes
    from wardproof.tasks.registry import task_named

    task = task_named(evaluation.task)
    print(plain(task.tested(evaluation)), end="\n\n")
    print_table(*task.terminal_table(evaluation))
    for warning in (*terminal_notes(evaluation), *task.warnings(evaluation)):
        print(plain(f"\n{warning}"))
    print(f"\nReport: {out / 'report.pdf'}")
    return _exit_status(evaluation, strict=strict)


def _exit_status(evaluation: "AnyEvaluation", *, strict: bool) -> int:
    """Return 1 if a vendor did not finish or, with `strict`, did not pass the plan."""
    vendors_run = [vendor for vendor in evaluation.vendors.values() if vendor.was_run]
    if any(vendor.status != "complete" for vendor in vendors_run):
        return 1
    judged = vendors_run or evaluation.vendors.values()  # incumbents count only when alone
    verdicts = {vendor.acceptance.verdict for vendor in judged if vendor.acceptance}
    return 1 if strict and verdicts - {"pass", "not_judged"} else 0


@plan_app.command()
def size(
    context: typer.Context,
    width: Annotated[
        float, typer.Option(metavar="W", help="From one end of the interval to the other.")
    ],
    metric: Annotated[
        str, typer.Option(metavar="NAME", help="A figure, as a plan names it.")
    ] = "hourly.auroc",
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="An earlier report, as the pilot.")
    ] = None,
    cohort: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Or a cohort, with the baselines as the pilot."),
    ] = None,
    plan: PlanFile = None,
    workspace: Workspace = None,
) -> None:
    """Say how many stays give a 95% interval of a wanted width."""
    from wardproof.cli.display import print_table
    from wardproof.tasks.risk.sample_size import sample_sizes

    with open_session(context, workspace) as session:
        sizes = sample_sizes(session, metric, width, report=report, cohort=cohort, plan_path=plan)
    print_table(
        ("Model", f"Pilot's {metric}", "Pilot's width", "Stays needed", "Of them septic"),
        [
            (row.model, f"{row.value:.3f}", f"{row.width:.3f}", f"{row.stays:,}", f"{row.septic:,}")
            for row in sizes
        ],
    )
