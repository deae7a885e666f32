"""The system's Chromium, for Playwright. Run as a module, it checks that there is one."""

import shutil
from contextlib import contextmanager

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def chromium_path():
    for name in NAMES:
        if path := shutil.which(name):
            return path
    raise SystemExit("The browser tests need Chromium on PATH. On Debian: apt-get install chromium")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path(), args=FLAGS)


if __name__ == "__main__":
    print(f"Chromium: {chromium_path()}")
