"""The page in headless Chromium, and the steps that its tests share."""

import contextlib
import json

from playwright.sync_api import sync_playwright

from tests.support.server import PATIENCE
from tests.support.tools import require


@contextlib.contextmanager
def running_browser():
    chromium = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


class Visit:
    """One tab. `faults` gathers exceptions, breaches of the policy, alerts and foreign requests."""

    def __init__(self, browser, url):
        self.page = page = browser.new_page(viewport={"width": 1300, "height": 800})
        self.faults = []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", self.faults.append)
        page.on("console", lambda line: "Policy" in line.text and self.faults.append(line.text))
        page.on("request", lambda sent: url in sent.url or self.faults.append(sent.url))
        page.on("dialog", self._refuse)
        page.goto(url)

    def _refuse(self, dialog):
        self.faults.append(dialog.message)
        dialog.dismiss()

    def settle(self):
        self.page.wait_for_selector("body:not(.busy)")

    def click(self, selector):
        self.page.click(selector)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def text(self, selector):
        return self.page.inner_text(selector)

    def open(self, *contents, name="model.pb", chooser="#files"):
        """Chooses files: each is bytes, or a document as a dict."""
        buffers = [c if isinstance(c, bytes) else json.dumps(c).encode() for c in contents]
        files = [{"name": name, "mimeType": "", "buffer": buffer} for buffer in buffers]
        self.page.set_input_files(chooser, files)
        self.settle()

    def find(self, query):
        self.page.fill("#search", query)
        self.press("Enter")

    def edit(self, old, new):
        text = self.page.input_value("#json")
        assert old in text
        self.page.fill("#json", text.replace(old, new))
        self.click("#apply")

    def choose_format(self, format):
        self.click("#download")
        self.page.select_option("#format", format)
        self.settle()

    def save(self):
        with self.page.expect_download() as pending:
            self.click("#save")
        return pending.value.suggested_filename, pending.value.path().read_bytes()

    def download(self, format):
        self.choose_format(format)
        return self.save()
