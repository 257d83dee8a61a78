"""A task with no entry in the viewer's registries still has its results."""

import pytest
from streamlit.testing.v1 import AppTest

from tests.ward import report_name, signed_in_as
from wardproof import InputError
from wardproof.tasks.registry import task_named
from wardproof.viewer import widgets
from wardproof.viewer.pages import cases, results, rounds
from wardproof.viewer.pages.registry import TASK_PAGES
from wardproof.viewer.services.registry import TASK_SERVICES, services_for
from wardproof.viewer.services.results import download, open_report


def script(page, user):
    from wardproof.viewer import widgets

    with widgets.faults_shown("refusal"):
        page.draw(user)


@pytest.fixture
def draw(ward, monkeypatch):
    """Unregister the risk task. Return a function that draws a page, and gives its blocks."""
    monkeypatch.delitem(TASK_PAGES, "sepsis")
    monkeypatch.delitem(TASK_SERVICES, "sepsis")

    def draw(page, **address):
        blocks = {}
        monkeypatch.setattr(
            widgets, "component", lambda name, data, key: blocks.update({key: data})
        )
        app = AppTest.from_function(script, args=(page, signed_in_as(ward, "analyst")))
        app.query_params.update(address)
        app.run(timeout=120)
        assert not app.exception
        return app, blocks

    return draw


def test_results_shows_what_validate_prints_and_offers_the_pdf(ward, draw):
    user = signed_in_as(ward, "analyst")
    name = report_name(ward)
    evaluation = open_report(user, name)
    task = task_named("sepsis")
    app, blocks = draw(results)
    header, rows = task.terminal_table(evaluation)
    cells = [cell for row in rows for cell in row]
    assert task.warnings(evaluation)
    for text in (task.tested(evaluation), *task.warnings(evaluation), *header, *cells):
        assert repr(text)[1:-1] in repr(blocks["summary"])
    assert app.get("link_button")[0].proto.url == f"/api/reports/{name}.pdf"
    assert download(user, name)[1].startswith(b"%PDF")


def test_cases_and_rounds_say_plainly_that_there_are_none(ward, draw):
    for address in ({}, {"report": report_name(ward), "case": "1"}):
        assert "has no lists of cases" in str(draw(cases, **address)[1]["refusal"])
    assert "cannot be read in the viewer" in str(draw(rounds, new="round")[1]["refusal"])
    with pytest.raises(InputError, match="no form for reading"):
        services_for("sepsis").read_form(ward, None)
