"""Headless Chromium, through browser.js."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import PATIENCE


class Browser:
    def __init__(self):
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        assert chromium, "chromium is not on PATH; see examples/install-packages.sh"
        self.home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.process = subprocess.Popen(
            ["node", Path(__file__).with_suffix(".js"), chromium, str(PATIENCE)],
            env={"PATH": os.environ["PATH"], "HOME": self.home.name, "LANG": "C.UTF-8"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def close(self):
        self.process.communicate(timeout=PATIENCE)
        self.home.cleanup()

    def ask(self, step, *values):
        """Runs one of the steps in browser.js."""
        print(json.dumps([step, *values]), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["result"]

    def do(self, step, *values):
        """Runs a step, and waits until nothing on the page is loading."""
        self.ask(step, *values)
        self.ask("settle")

    def visit(self, route):
        """Loads afresh, even if only the fragment differs."""
        self.ask("goto", "about:blank")
        self.do("goto", "/#/" + route)

    def submit_key(self, key):
        self.ask("fill", "#key", key)
        self.ask("press", "Enter")

    def sign_in(self, key, route="grants"):
        self.visit(route)
        self.submit_key(key)
        self.do("wait", "nav")

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.ask("texts", selector)]

    def text(self, selector):
        (only,) = self.texts(selector)
        return only


def open_tab(browser, service):
    """Fails on a console error, a policy violation or a request to another origin."""
    # Not UTC, so that a time which is read as local shows.
    browser.ask("start", service.url, {"timezoneId": "Asia/Kolkata"})
    yield browser
    complaints = browser.ask("complaints")
    browser.ask("stop")
    assert complaints == []


def expect_failed_requests(tab, cause):
    """Some have failed so, and since pages keep asking, more may."""
    complaints = tab.ask("complaints", cause)
    assert complaints and all(cause in complaint for complaint in complaints), complaints
