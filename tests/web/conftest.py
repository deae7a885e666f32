import shutil

import pytest
from playwright.sync_api import expect

from harness.browser import chromium
from harness.server import Server
from tests.web.editor import PATIENCE, Editor

expect.set_options(timeout=PATIENCE / 4)


@pytest.fixture(scope="package")
def own_server(tmp_path_factory):
    """Apart from the session's, since these tests change its settings and delete its keys.

    The host's own check of origins is off, so that ours stands alone.
    """
    with Server(tmp_path_factory.mktemp("editor"), "--enable-cors-header") as running:
        yield running


@pytest.fixture(scope="package")
def browser():
    """Not kept for the session: while Playwright runs, its event loop makes `asyncio.run` fail."""
    with chromium() as running:
        yield running


@pytest.fixture(scope="package", params=["canvas", "vue"])
def open_editor(request, browser, own_server):
    """One page for each renderer, since the front end is slow to start."""
    editor = Editor(browser, own_server, vue=request.param == "vue")
    yield editor
    editor.page.close()


@pytest.fixture
def editor(open_editor):
    """As a new user has it: with no key."""
    shutil.rmtree(open_editor.keys.root, ignore_errors=True)
    open_editor.forget()
    open_editor.seed_secrets()
    yield open_editor
    open_editor.dismiss()
    errors, open_editor.errors = open_editor.errors, []
    assert errors == []
