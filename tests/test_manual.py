"""The manual's links lead somewhere, and its commands exist."""

import re
import shlex

import typer

from tests.support import ROOT
from wardproof.cli.main import app

PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("deploy/*/*.md")]


def links(page):
    for target in re.findall(r'(?:\]\(|src=")([^)"\s:]+)[)"]', page.read_text()):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings}


def test_every_link_has_its_target_and_every_page_is_linked():
    found = [(page, *link) for page in PAGES for link in links(page)]
    assert not [x for x in found if not x[1].exists() or (x[2] and x[2] not in anchors(x[1]))]
    linked = {target for page, target, _ in found if target != page}
    assert not {x.resolve() for x in ROOT.glob("docs/**/*.md")} - linked


def test_every_command_in_the_manual_has_the_options_that_it_is_given():
    lines = [x for page in PAGES for x in re.findall(r"(?m)^wardproof [a-z]+ .*", blocks(page))]
    assert len(lines) > 40
    for line in lines:
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)[1:]
        while hasattr(command, "commands"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        offered = {name for x in command.params for name in x.opts}
        assert {x for x in words if x.startswith("--")} <= offered, line


def blocks(page):
    return "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)).replace("\\\n", " ")
