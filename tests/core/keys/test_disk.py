import os

import pytest

from grow_core.disk import create_file, replace_file


@pytest.mark.parametrize("links", [True, False])
def test_a_name_taken_in_mid_write_is_not_replaced(tmp_path, monkeypatch, links):
    def no_link(*_):
        raise PermissionError(1, "Operation not permitted")

    if not links:
        monkeypatch.setattr(os, "link", no_link)
    create_file(tmp_path / "free", b"ours")
    monkeypatch.setattr(os, "fsync", lambda _: (tmp_path / "taken").write_bytes(b"theirs"))
    with pytest.raises(FileExistsError):
        create_file(tmp_path / "taken", b"ours")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        "free": b"ours",
        "taken": b"theirs",
    }


@pytest.mark.parametrize("write", [create_file, replace_file])
def test_only_abandoned_drafts_are_cleared_away(tmp_path, write):
    abandoned, live, theirs = f".grow-{'a' * 16}.part", f".grow-{'b' * 16}.part", ".grow-notes.part"
    for name in (abandoned, live, theirs):
        (tmp_path / name).touch()
    for name in (abandoned, theirs):
        os.utime(tmp_path / name, (0, 0))
    write(tmp_path / "new", b"")
    assert set(os.listdir(tmp_path)) == {live, theirs, "new"}
