"""Seeds for every test, and ComfyUI, which starts at most once and only if a selected test asks for it."""

from contextlib import contextmanager
from random import Random
from secrets import token_bytes
from unittest import mock

import pytest
import torch

from grow_core.keys.keyfile import SECRET_BYTES
from harness.in_process import Host
from harness.server import Server


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark tests by their fixtures, so that `-m "not server and not host"` selects the quick ones."""
    for item in items:
        for name in {"host", "server", "own_server"} & set(item.fixturenames):
            item.add_marker(name.removeprefix("own_"))


@contextmanager
def seeded(name):
    """New keys differ from each other but not between runs, since a borderline mark depends on its key.

    This reaches no other process. Give a server or a command its key with `KeyStore.create` or `add`.
    """
    stream = Random(name)

    def draw(count=None):  # drafts' names stay random, or threads would vary the order of draws
        return stream.randbytes(count) if count == SECRET_BYTES else token_bytes(count)

    torch.default_generator.manual_seed(0)
    with mock.patch("secrets.token_bytes", draw):
        yield


@pytest.fixture(scope="module", autouse=True)
def seeded_module(request):
    with seeded(request.node.nodeid):
        yield


@pytest.fixture(autouse=True)
def seeded_test(request):
    with seeded(request.node.nodeid):
        yield


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    return Host(tmp_path_factory.mktemp("host"))
