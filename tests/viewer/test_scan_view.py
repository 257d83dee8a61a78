"""ScanView on a page of its own, with a volume in which every voxel says which slice it is on."""

from pathlib import Path

import numpy as np
import pytest

from tests.viewer.harness import Person
from wardproof import viewer as package

WEB = Path(package.__file__).with_name("web")
_START = """() => {
  const values = new Int16Array(100 * 50 * 20).map((_, n) => 50 * Math.floor(n / 5000) - 800);
  window.view = new ScanView({
    url: URL.createObjectURL(new Blob([values])),
    size: [100, 50, 20],
    steps: [[-0.5, 0], [0, 1]],
    gap: 2,
    heights: Array.from({ length: 20 }, (_, n) => 2 * n),
  });
  view.node.style.height = "500px";
  document.body.append(view.node);
}"""


@pytest.fixture
def person(browser):
    with Person(browser, None) as person:
        for name in ("common.js", "volume.js", "overlays.js", "scan.js"):
            person.page.add_script_tag(path=WEB / name)
        for name in ("common.css", "scan.css"):
            person.page.add_style_tag(path=WEB / name)
        person.page.evaluate(_START)
        person.sees("Slice 1 of 20")
        yield person


def test_a_sphere_is_cut_by_each_slice_and_a_line_shows_on_its_own(person):
    def drawn_on(at):
        person.page.evaluate("x => view.centreOn([20, 30, x], 25)", at)
        return person.extent(60, 255, "overlay", coloured=True)

    shapes = [
        {"centre": [20, 30, 10], "radius": 5, "colour": "red"},
        {"centre": [30, 30, 2.4], "radius": 0.5, "colour": "red"},
        {"line": [[20, 30, 17], [10, 34, 17]], "colour": "red"},
    ]
    person.page.evaluate("x => view.overlay(x)", shapes)
    stage = person.page.locator(".stage").bounding_box()
    middle = np.array([stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2])
    for at, radius in ((10, 5), (8, 3), (12, 3)):  # 20 pixels to a millimetre
        assert drawn_on(at) - middle == pytest.approx(np.outer([-20, 20], [radius] * 2), abs=1.5)
    assert drawn_on(2).mean(axis=0) - middle == pytest.approx([-100, 0], abs=1.5)
    assert drawn_on(17) - middle == pytest.approx(np.array([[0, 0], [100, 80]]), abs=1.5)
    assert [drawn_on(at) for at in (3, 7, 13, 16)] == [None] * 4


def test_windows_slabs_and_a_trackpad(person):
    page = person.page
    page.evaluate("view.goTo(16)")
    page.mouse.move(700, 250)
    person.sees("0 HU")
    for preset, grey in (("Soft tissue", 102), ("Bone", 71), ("Lung", 230)):
        person.press(preset)
        assert person.extent(grey, grey) is not None
    person.drag((700, 250), (740, 330), "right")
    person.sees("W 1650 L -300")
    assert person.extent(174, 174) is not None
    person.press("MIP")
    page.mouse.move(700, 250)
    person.sees("100 HU")
    person.press("Reset")
    person.sees("W 1500 L -600")
    swipe = """(steps) => steps.forEach((deltaY) => view.node.dispatchEvent(
        Object.defineProperty(new WheelEvent("wheel", { deltaY }), "timeStamp", { value: 0 })))"""
    page.evaluate(swipe, [6] * 11 + [900])  # the first moves at once, and none by more than one
    person.sees("Slice 8 of 20")


def test_a_volume_that_is_cut_short_is_not_shown(person):
    person.page.evaluate(_START.replace("[values]", "[values.slice(1)]"))
    person.sees("The scan did not arrive")
    assert person.page.evaluate("view.seen.size") == 0
