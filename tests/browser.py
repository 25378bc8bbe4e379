"""A headless Chromium, found on PATH, for tests against a real `tests.servers.Stack`."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 15_000


@contextmanager
def launch_chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        raise RuntimeError("There is no chromium on PATH: install Chromium.")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@pytest.fixture(scope="module")
def chromium():
    """While it is open, Playwright runs an event loop in this thread, and Django rejects queries there.

    So a module that uses it must access the product only through its Stack: by HTTP, or with `stack.run`.
    """
    expect.set_options(timeout=TIMEOUT_MS)
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def open_page(chromium):
    """`open_page(url, **context_options)` returns a page in a new profile.

    The test fails if a script on the page throws, or if the page violates its content security policy.
    """
    contexts, errors = [], []

    def record_violation(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    def open_url(url, **options):
        context = chromium.new_context(**options)
        contexts.append(context)
        context.set_default_timeout(TIMEOUT_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", record_violation)
        page.goto(url)
        return page

    yield open_url
    for context in contexts:
        context.close()
    assert not errors
