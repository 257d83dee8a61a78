"""`wardproof score-nodules`."""

from pathlib import Path
from typing import Annotated

import typer

from wardproof.cli.choices import MatchingRule
from wardproof.cli.options import command_group

app = command_group("")


@app.command()
def score_nodules(
    annotations: Annotated[
        Path, typer.Argument(help="seriesuid, coordX, coordY, coordZ, diameter_mm.")
    ],
    marks: Annotated[
        Path, typer.Argument(help="The same, with probability. The size is optional.")
    ],
    rule: Annotated[MatchingRule, typer.Option(help="When a mark detects a nodule.")],
    scans: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Every scan that counts, one on each line.")
    ] = None,
    excluded: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Findings on which a mark counts neither way."),
    ] = None,
    resamples: Annotated[
        int, typer.Option(min=0, max=100_000, metavar="N", help="Of patients.")
    ] = 1000,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Score a lung-nodule detector's marks, from tables in the LUNA16 challenge's format."""
    from wardproof.cli.display import TerminalProgress, print_table
    from wardproof.tasks.nodules import score

    metrics = score.score_nodules(
        rule,
        annotations,
        marks,
        TerminalProgress(),
        scans_path=scans,
        excluded_path=excluded,
        resamples=resamples,
    )
    if as_json:
        print(metrics.model_dump_json(indent=1))
    else:
        from wardproof.tasks.nodules.report.scores import score_rows

        print_table(("Figure", "Value (95% interval)"), score_rows(metrics))
