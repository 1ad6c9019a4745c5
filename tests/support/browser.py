import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.servers import missing

_QUIET = ["--no-sandbox", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("Chromium on PATH")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=_QUIET)
        yield browser.new_context(viewport={"width": 1440, "height": 900})
        browser.close()
