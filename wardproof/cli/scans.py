"""`wardproof cohort receive`, and what is said of a cohort of CT."""

import signal
import threading
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from wardproof import InputError
from wardproof.cli.options import Workspace, open_session

SelectionName = Annotated[
    str | None, typer.Option(metavar="NAME", help="For CT: keep only the studies of this draw.")
]


def receive(
    context: typer.Context,
    name: Annotated[str, typer.Option(help="What to call the cohort.")],
    sender: Annotated[
        list[str] | None,
        typer.Option(metavar="TITLE@ADDRESS", help="Who may send. Repeat for more."),
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 is any free one.")
    ] = 11112,
    title: Annotated[
        str, typer.Option(metavar="TEXT", help="This receiver's AE title.")
    ] = "WARDPROOF",
    finish: Annotated[
        bool, typer.Option("--finish", help="Do not listen: make the cohort of what has come.")
    ] = False,
    site: Annotated[str | None, typer.Option(metavar="NAME", help="With --finish.")] = None,
    selection: SelectionName = None,
    workspace: Workspace = None,
) -> None:
    """Receive chest CT by DICOM C-STORE, de-identifying each image before it is written."""
    from wardproof.catalog import ct_import

    if finish == bool(sender):
        raise InputError("Give either --sender, to listen, or --finish, once all has been sent.")
    if (site or selection) and not finish:
        raise InputError("--site and --selection are given when the cohort is made, with --finish.")
    with open_session(context, workspace) as session:
        if not sender:
            record = ct_import.finish_receiving(session, name, site, selection=selection)
            print_scans(record.name, record.hash, record.details)
            return
        stopped = threading.Event()
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: stopped.set())
        with ct_import.receiving(session, name, (host, port), title, sender) as port:
            print(f"Listening as {title} on {host}, port {port}. Ctrl-C stops it.", flush=True)
            stopped.wait()
    print(f"Listen again for more, or run: wardproof cohort receive --name {name} --finish")


def print_scans(name: str, hash: str, details: Mapping[str, Any]) -> None:
    """Say what an import of CT kept and left out, and what to doubt."""
    from wardproof.reports.formatting import count_of
    from wardproof.schemas.ct.series import SHORT_MM

    scans = count_of(details["cases"], "synthetic CT scan" if details["synthetic"] else "CT scan")
    print(f"Cohort {name}: {scans} of {count_of(details['patients'], 'patient')}\nSHA-256: {hash}")
    if drawn := details.get("selection"):
        total = drawn["flow"]["drawn"]["studies"]
        print(f"Drawn studies with no images: {drawn['without_images']:,} of {total:,}")
    titles = {"scanners": "Scanner", "excluded": "Series excluded", "skipped": "Files passed over"}
    for key, title in titles.items():
        for category, count in details[key].items():
            print(f"{title}, {category}: {count:,}")
    if details["excluded"]:
        print(
            f"To see which: wardproof cohort reidentify {name} --all --reason data-check --out FILE"
        )
    if short := details["short"]:
        print(f"Warning: scans under {SHORT_MM} mm long, which may have lost slices: {short:,}")
    if partial := details.get("without_lungs"):
        print(
            f"Warning: scans that show under a litre of whole lung, as cardiac ones do: {partial:,}"
        )
