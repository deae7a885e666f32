import hashlib

import pytest

from tests.nodes.studio import Studio


@pytest.fixture
def no_keys(host, tmp_path, monkeypatch):
    """The in-process host's key store, empty."""
    monkeypatch.setattr("folder_paths.user_directory", str(tmp_path))
    return host.module("nodes.store").key_store()


@pytest.fixture
def keys(no_keys):
    """Fixed secrets, so that every run writes the same marks."""
    for name in ("default", "other"):
        no_keys.add(name, hashlib.sha256(name.encode()).digest())
    return no_keys


@pytest.fixture
def studio(host, keys):
    return Studio(host)


@pytest.fixture
def events(host, monkeypatch):
    """The notices sent to the editor."""
    from server import PromptServer

    sent = []
    monkeypatch.setattr(
        PromptServer.instance, "send_sync", lambda name, data, *_: name == "grow.notice" and sent.append(data)
    )
    return sent


@pytest.fixture
def refused(host):
    """Like `pytest.raises`, for the GrowError of the host's own copy of the pack."""
    return lambda text: pytest.raises(host.module("grow_core.errors").GrowError, match=text)
