import pytest

from tests.core.evidence.authority import Authority


@pytest.fixture(scope="session")
def running_authority(tmp_path_factory):
    with Authority(tmp_path_factory.mktemp("authority")) as running:
        yield running


@pytest.fixture
def authority(running_authority, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    running_authority.answer, running_authority.requests = running_authority.sign, []
    return running_authority
