"""A real viewer on loopback, and a real browser, neither of which may reach any other host."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
from playwright.sync_api import expect, sync_playwright

from tests.ward import PASSWORD

LAPTOP = {"width": 1366, "height": 680}  # what a browser leaves of 1366 by 768
TABLET = {"width": 1080, "height": 740}
# Runs the command with every look-up and connection outside loopback refused and written down.
_WATCHED = """
import sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        target = arguments[0] if event.startswith("socket.get") else arguments[1]
        host = target[0] if isinstance(target, tuple) else target
        if host not in ("127.0.0.1", b"127.0.0.1"):
            print("OUTSIDE", event, host, file=sys.stderr, flush=True)
            raise OSError("refused by the test")

sys.addaudithook(watch)
from wardproof.cli.main import main
main()
"""
_EXTENT = """async (canvas, [darkest, brightest, coloured]) => {
  await new Promise(requestAnimationFrame);
  const { width, height } = canvas, box = canvas.getBoundingClientRect();
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
  let [left, top, right, bottom] = [width, height, 0, 0];
  for (let n = 0; n < width * height; n++) {
    if (data[4 * n + 3] < 100 || data[4 * n] < darkest || data[4 * n] > brightest) continue;
    if (coloured && data[4 * n] === data[4 * n + 1]) continue;
    const x = n % width, y = (n - x) / width;
    left = Math.min(left, x), right = Math.max(right, x + 1);
    top = Math.min(top, y), bottom = Math.max(bottom, y + 1);
  }
  const onPage = (x, y) => [box.x + (x * box.width) / width, box.y + (y * box.height) / height];
  return right ? [onPage(left, top), onPage(right, bottom)] : null;
}"""
expect.set_options(timeout=30_000)


class Viewer:
    def __init__(self, *options, port=0, **environment):
        self.options = options
        self.port = port
        self.environment = environment
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"
        self.start()

    def start(self):
        command = [sys.executable, "-c", _WATCHED, "viewer", "--port", self.port, *self.options]
        direct = {
            name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")
        }
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                list(map(str, command)),
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=direct | self.environment,
            )
        self.banner = self.process.stdout.readline()
        assert "The viewer is at" in self.banner, self.log
        self.port = self.port or int(re.search(r":(\d+)", self.banner)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self._log.read_text()

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        log = self.log
        self._folder.cleanup()
        assert "OUTSIDE" not in log, log
        assert "Traceback" not in log, log

    def client(self, name=None, password=PASSWORD):
        client = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        if name:
            assert (
                client.post("/signin", data={"name": name, "password": password}).status_code == 303
            )
        return client


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    closed = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=closed)
        yield browser
        browser.close()


class Person:
    """One browser profile. `received` is all that the server sent it over the WebSocket."""

    def __init__(self, browser, viewer, density=1, tablet=False):
        self.viewer = viewer
        self.troubles = []
        self.received = []
        self.page = page = browser.new_context(
            viewport=TABLET if tablet else LAPTOP, device_scale_factor=density, has_touch=tablet
        ).new_page()
        page.on("request", self._note_request)
        page.on("pageerror", lambda error: self.troubles.append(error.stack))
        page.on("console", self._note_message)
        page.on("dialog", lambda dialog: (self.troubles.append(dialog.message), dialog.dismiss()))
        page.on(
            "websocket",
            lambda stream: stream.on("framereceived", lambda frame: self.received.append(frame)),
        )

    def _note_request(self, request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:")):
            self.troubles.append(request.url)

    def _note_message(self, message):
        if "Content Security Policy" in message.text:
            self.troubles.append(message.text)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.context.close()
        assert not self.troubles, self.troubles

    def go(self, path):
        self.page.goto(self.viewer.url + path)
        return self

    def sign_in(self, name, password=PASSWORD):
        self.go("/")
        self.page.get_by_label("Name").fill(name)
        self.page.get_by_label("Password").fill(password)
        self.page.keyboard.press("Enter")
        return self

    def choose_password(self):
        self.page.get_by_label("New password").fill(PASSWORD)
        self.page.get_by_label("The same again").fill(PASSWORD)
        self.page.keyboard.press("Enter")
        return self

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click()

    def view(self, name):
        self.page.get_by_test_id("stButtonGroup").get_by_text(name, exact=True).click()

    def select(self, label, *options):
        for option in options:
            self.page.get_by_role("combobox", name=label).click()
            self.page.get_by_role("option", name=option).first.click()
            self.page.keyboard.press("Escape")

    def case(self, number):
        """Wait for a case, and return its stay."""
        self.sees(re.compile(rf"^Case {number} of"))
        return self.page.locator("[data-case]").get_attribute("data-case")

    def drag(self, start, end, button="left"):
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up(button=button)

    def swipe(self, starts, ends):
        """Put a finger on each start, move them all to their ends, and lift them."""
        screen = self.page.context.new_cdp_session(self.page)

        def touch(kind, positions):
            points = [{"id": finger, "x": x, "y": y} for finger, (x, y) in enumerate(positions)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        for count in range(1, len(starts) + 1):
            touch("touchStart", starts[:count])
        for positions in np.linspace(starts, ends, 5)[1:].tolist():
            touch("touchMove", positions)
        self.page.evaluate("new Promise((done) => setTimeout(done, 150))")  # or it would fling
        touch("touchEnd", [])
        screen.detach()

    def extent(self, darkest, brightest, canvas="image", coloured=False):
        """Return the top left and bottom right, on the page, of the pixels with this much red."""
        corners = self.page.locator(f"canvas.{canvas}").evaluate(
            _EXTENT, [darkest, brightest, coloured]
        )
        return corners and np.array(corners)

    def click_hour(self, hour):
        """Click the chart beneath the axis's number for this hour."""
        box = self.page.locator(".axis text").get_by_text(str(hour), exact=True).bounding_box()
        self.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + 120)
