"""Headless Chromium, for the viewer's tests, its benchmark and its screenshot."""

import os
import shutil
from contextlib import closing, contextmanager

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
MISSING = "no browser: install Chromium, or name one in NEUROEVO_BROWSER"


def find_browser():
    return os.environ.get("NEUROEVO_BROWSER") or next(filter(None, map(shutil.which, NAMES)), None)


@contextmanager
def headless_browser():
    from playwright.sync_api import sync_playwright

    if not find_browser():
        raise SystemExit(MISSING)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(), args=FLAGS)
        with closing(browser):
            yield browser
