"""Fixtures that start ComfyUI. Each starts at most once, and only if a selected test asks for it."""

import pytest

from harness.in_process import Host
from harness.server import Server


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark tests by their fixtures, so that `-m "not server and not host"` selects the quick ones."""
    for item in items:
        for name in {"host", "server", "own_server"} & set(item.fixturenames):
            item.add_marker(name.removeprefix("own_"))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    return Host(tmp_path_factory.mktemp("host"))
