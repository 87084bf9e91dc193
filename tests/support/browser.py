"""Open a report in headless Chromium, without network access."""

import os
import shutil
from contextlib import contextmanager

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TIMEOUT_MILLISECONDS = 120_000


@contextmanager
def launch_chromium():
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert executable, "Tests marked 'browser' need chromium on PATH"
    # Chromium refuses to start its sandbox as root.
    has_sandbox = os.geteuid() != 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS, chromium_sandbox=has_sandbox)


def wait_for_figures(page):
    """Wait until the page has drawn every figure that it has enqueued."""
    page.evaluate("renderQueue")


@contextmanager
def open_page(browser, path):
    """Yield the fully drawn page of the HTML file at `path`.

    On exit, assert that there was no console message, script error, dialog or request for another resource.
    """
    unexpected_events = []

    def record_dialog(dialog):
        unexpected_events.append(dialog.message)
        dialog.dismiss()

    def record_external_request(request):
        if not request.url.startswith((path.as_uri(), "data:", "blob:")):
            unexpected_events.append(request.url)

    with browser.new_context(offline=True, viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        page.on("console", lambda message: unexpected_events.append(message.text))
        page.on("pageerror", lambda error: unexpected_events.append(error.stack))
        page.on("dialog", record_dialog)
        page.on("request", record_external_request)
        page.goto(path.as_uri())
        wait_for_figures(page)
        assert page.get_attribute("body", "data-ready") == "yes", unexpected_events
        yield page
    assert unexpected_events == []
