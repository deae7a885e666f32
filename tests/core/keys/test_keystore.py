import os
import shutil
import sys
import traceback

import pytest

from grow_core.errors import GrowError
from grow_core.format.secret import Secret
from grow_core.keys.keystore import KeyStore
from tests.core.processes import fill_disk_at, posix_only, run

SECRET = bytes(range(32))


@pytest.fixture
def store(tmp_path):
    return KeyStore(tmp_path / "clés")


def test_only_marking_makes_a_key_and_only_the_default(store):
    for attempt in (lambda: store.load("default"), lambda: store.load_for_marking("theirs")):
        with pytest.raises(GrowError, match="There is no key"):
            attempt()
    assert not store.root.exists()
    key, created = store.load_for_marking("default")
    assert created
    assert store.load_for_marking(" Default ") == (key, False)


def test_a_missing_key_lists_the_users_own(store):
    store.create("mine")
    store.create("studio")
    with pytest.raises(GrowError, match=r"shared workflow.*\(mine, studio\)"):
        store.load("theirs")


@pytest.mark.parametrize(
    "name",
    ["", ".", "..", "../x", "a/b", "a\\b", "c:x", "a.", "CON", "lpt1", "é", "a\nb", "a\0", SECRET.hex()],
)
def test_unsafe_names_are_refused(store, name):
    with pytest.raises(GrowError, match="A key name has") as caught:
        store.create(name)
    assert SECRET.hex() not in str(caught.value)
    assert not store.root.exists()


def test_a_key_is_never_overwritten_in_any_letter_case(store):
    key = store.create("Studio")
    with pytest.raises(GrowError, match="never overwritten"):
        store.create("STUDIO")
    assert store.load("studio") == key


def test_a_copied_folder_is_a_full_backup(store, tmp_path):
    key = store.create("a")
    word = key.ledger.add("a message too long to travel whole")
    shutil.copytree(key.folder, tmp_path / "other" / "Work")
    other = KeyStore(tmp_path / "other")
    assert other.load("work").ledger.find(word) == key.ledger.find(word)
    with pytest.raises(GrowError, match="never overwritten"):
        other.create("work")


@posix_only
def test_files_are_owner_only(store):
    key = store.create("a")
    key.ledger.add("x")
    assert all(path.stat().st_mode & 0o077 == 0 for path in (store.root, *store.root.rglob("*")))


def test_damage_anywhere_is_reported_without_the_secret_and_left_alone(store):
    path = store.add("default", SECRET).folder / "key.txt"
    good = path.read_bytes()
    flipped = [good[:n] + bytes([good[n] ^ 1]) + good[n + 1 :] for n in range(len(good))]
    for damaged in flipped[:-1] + [good[:n] for n in range(len(good) - 1)]:
        path.write_bytes(damaged)
        with pytest.raises(GrowError, match="backup") as caught:
            store.load_for_marking("default")
        assert SECRET.hex()[:12] not in "".join(traceback.format_exception(caught.value))
        assert path.read_bytes() == damaged


def test_a_newer_file_asks_for_an_update(store):
    path = store.create("a").folder / "key.txt"
    path.write_text(path.read_text().replace("grow-key 1", "grow-key 2"))
    with pytest.raises(GrowError, match="newer GROW"):
        store.load("a")


def test_a_lost_key_file_is_not_quietly_replaced(store):
    (store.create("default").folder / "key.txt").unlink()
    with pytest.raises(GrowError, match="Import its backup"):
        store.load_for_marking("default")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_key_saved_by_any_editor_still_loads(store, encoding, newline):
    key = store.create("a")
    path = key.folder / "key.txt"
    path.write_text(path.read_text(), encoding, newline=newline)
    assert store.load("a") == key


def test_racing_processes_agree_on_every_key(store):
    code = """
for n in range(30):
    key, created = KeyStore(store.root / str(n)).load_for_marking("default")
    print(key.fingerprint, created)
"""
    races = zip(*(output.splitlines() for output in run(store.root, code, 3)), strict=True)
    for n, lines in enumerate(races):
        fingerprint = KeyStore(store.root / str(n)).load("default").fingerprint
        assert sorted(lines) == [f"{fingerprint} {created}" for created in (False, False, True)]


@posix_only
def test_a_full_disk_leaves_no_half_key(store):
    (output,) = run(store.root, fill_disk_at(30) + "store.create('a')")
    assert "GrowError: Cannot write the key" in output
    assert list(store.root.iterdir()) == []


@pytest.mark.parametrize("next_step", ["create", "load_for_marking"])
def test_dying_in_mid_write_leaves_the_name_free_and_the_next_write_clears_up(store, next_step):
    store.create("default")
    run(store.root, "import os; os.fsync = lambda _: os._exit(9); store.create('a')")
    assert len(list(store.root.iterdir())) == 2
    assert store.names() == ["default"]
    getattr(store, next_step)("a" if next_step == "create" else "default")
    assert sorted(os.listdir(store.root)) == store.names()


def test_a_writer_whose_draft_is_cleared_away_starts_again(store, monkeypatch):
    def interrupt(_):
        monkeypatch.undo()
        store.create("b")

    monkeypatch.setattr(os, "fsync", interrupt)
    assert store.add("a", SECRET).same_secret(Secret(SECRET))
    assert sorted(os.listdir(store.root)) == ["a", "b"]


@posix_only
def test_on_windows_folders_inherit_their_permissions(store, monkeypatch):
    """There, Python answers mode 0o700 with an access list that names the administrators, not the user."""
    ordinary = store.root.with_name("ordinary")
    ordinary.mkdir()
    monkeypatch.setattr(sys, "platform", "win32")
    folder = store.create("a").folder
    monkeypatch.undo()
    assert folder.stat().st_mode == store.root.stat().st_mode == ordinary.stat().st_mode


def test_another_key_becomes_the_default_and_keeps_its_name(store):
    first, second, third = store.create("default"), store.create("studio"), store.create("a")
    for key in (second, third, second):
        store.make_default(key.name)
        assert store.load_for_marking("default") == (key, False)
    assert store.names() == ["a", "old-default", "studio"]
    assert store.load("old-default").same_secret(first)
    with pytest.raises(GrowError, match="never overwritten"):
        store.create("default")


def test_a_renamed_key_keeps_its_ledger_and_stays_the_default(store):
    word = store.create("default").ledger.add("a long message")
    other = store.create("other")
    for name in ("ada", "default", "zoe"):
        store.rename("default", name)
        assert store.default() == name
        assert store.load(name).ledger.find(word)
    for taken in ("default", "zoe"):
        with pytest.raises(GrowError, match="never overwritten"):
            store.rename("other", taken)
    assert store.load("other") == other


def test_repair_replaces_no_sound_key_and_keeps_a_damaged_file(store):
    key = store.create("a")
    assert store.repair("a", bytes(32)) == key
    (key.folder / "key.txt").write_text("torn")
    store.repair("a", bytes(32))
    assert [path.read_text() for path in store.root.glob("a/damaged-*")] == ["torn"]
