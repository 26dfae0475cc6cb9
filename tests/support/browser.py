"""A real browser on a real server. Any script error or CSP violation fails the test."""

import os
import shutil
from functools import cache

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.conf import settings
from django.test import Client
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import missing

PHONE = {"width": 320, "height": 640}
DESKTOP = {"width": 1280, "height": 800}
WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
# To preload an imported style sheet, axe would inline it, which the CSP forbids.
AXE = {"runOnly": WCAG, "resultTypes": ["violations"], "preload": False}
# Halfway between the themes, a colour has the contrast of neither.
END_TRANSITIONS = "document.getAnimations().forEach(a => a instanceof CSSTransition && a.finish())"
# Chromium logs every refusal and lost connection, which tests bring about on purpose.
NETWORK_NOISE = ("Failed to load resource", "WebSocket connection to", "htmx:", "Response Status")


@pytest.fixture(scope="module")
def browser():
    """For one module only: Playwright keeps an event loop running on the tests' thread."""
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("chromium on the PATH")
    expect.set_options(timeout=20_000)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """`visit(server, "/desk/", user=reviewer.user)` opens a page in a browser profile of its own.

    With `path=None` nothing is loaded yet. Other options go to Playwright's `new_context`.
    """
    contexts, errors = [], []

    def note(message):
        if message.type == "error" and not message.text.startswith(NETWORK_NOISE):
            errors.append(message.text)

    def open_page(server, path, user=None, **options):
        context = browser.new_context(**{"base_url": server.url, "viewport": DESKTOP, **options})
        contexts.append(context)
        context.on("console", note)
        context.on("weberror", lambda failure: errors.append(str(failure.error)))
        if user:
            name = settings.SESSION_COOKIE_NAME
            value = signed_in(user).cookies[name].value
            context.add_cookies([{"name": name, "value": value, "url": server.url}])
        page = context.new_page()
        if path:
            page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


def signed_in(user):
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def wait_until_live(page):
    expect(page.locator("#live")).to_have_attribute("data-state", "connected")


def check_accessible(page):
    """No WCAG A or AA violation in either theme, and no sideways scrolling on a small phone."""
    size = page.viewport_size
    for scheme, viewport in (("dark", PHONE), ("light", size)):
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        page.set_viewport_size(viewport)
        page.evaluate(END_TRANSITIONS)
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
        found = _axe().run(page, options=AXE)
        assert not found.violations_count, found.generate_report()


_axe = cache(Axe)
