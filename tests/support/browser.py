import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.servers import missing

_QUIET = ["--no-sandbox", "--disable-background-networking", "--disable-component-update"]
DESKTOP = {"viewport": {"width": 1440, "height": 900}}
TABLET = {"viewport": {"width": 820, "height": 1100}, "has_touch": True}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}


@contextmanager
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("Chromium on PATH")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def tabs(browser):
    """Give a function that opens an address. No script on any of those pages may fail."""
    contexts, errors = [], []
    expect.set_options(timeout=30_000)

    def open_tab(address, device=DESKTOP, **options):
        contexts.append(browser.new_context(**device, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        return page

    try:
        yield open_tab
    finally:
        for context in contexts:
            context.close()
    assert not errors


def beyond_the_edge(page):
    """List the visible elements that reach past the window's sides."""
    return page.evaluate(
        """() => [...document.body.querySelectorAll("a, button, select, h1, h2, p, img, section")]
            .filter((part) => part.checkVisibility() && !part.closest("figcaption div"))
            .filter((part) => { const box = part.getBoundingClientRect();
                return box.left < -1 || box.right > document.documentElement.clientWidth + 1; })
            .map((part) => part.outerHTML.slice(0, 80))"""
    )
