"""`wardproof vendor`."""

from pathlib import Path
from typing import Annotated

import typer

from wardproof.cli.options import Workspace, command_group, open_session

app = command_group("Add, list and check vendors.")


@app.command("base-image")
def base_image(context: typer.Context, workspace: Workspace = None) -> None:
    """Build wardproof-base:latest, offline, from this machine's Python."""
    from wardproof.pipeline.vendors import rebuild_base_image

    with open_session(context, workspace) as session:
        print(rebuild_base_image(session))


@app.command()
def add(
    context: typer.Context,
    manifest: Annotated[Path, typer.Argument(help="The vendor.yaml.")],
    workspace: Workspace = None,
) -> None:
    """Add a vendor, pin its image's ID, and describe the image."""
    from wardproof.pipeline.vendors import add_vendor, describe_image

    with open_session(context, workspace) as session:
        vendor = add_vendor(session, manifest)
        facts = describe_image(session, vendor)
    print(f"Vendor {vendor.manifest.name}@{vendor.manifest.version} is {vendor.image_id}")
    for name, fact in facts.items():
        print(f"  {name + ':':14}{fact}")


@app.command("list")
def list_(context: typer.Context, workspace: Workspace = None) -> None:
    """List the workspace's vendors, oldest first."""
    from wardproof.cli.display import print_table
    from wardproof.pipeline.vendors import list_vendors

    with open_session(context, workspace) as session:
        vendors = list_vendors(session)
    rows = []
    for vendor in vendors:
        manifest = vendor.manifest
        rows.append((manifest.name, manifest.version, manifest.contract, vendor.image_id or "none"))
    print_table(("Vendor", "Version", "Contract", "Image ID"), rows)


@app.command()
def check(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="NAME, NAME@VERSION, or a vendor.yaml to try.")],
    workspace: Workspace = None,
) -> None:
    """Test that a vendor keeps its contract, on synthetic stays or scans."""
    from wardproof.cli.display import print_findings
    from wardproof.pipeline.vendor_check import check_vendor

    with open_session(context, workspace) as session:
        conformance = check_vendor(session, name)
    if not print_findings(conformance.findings):
        print(f"The check failed. Whatever the model printed is in {conformance.logs}")
        raise typer.Exit(1)
    print("The check passed.")
