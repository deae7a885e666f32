import hashlib
import os
from pathlib import Path

import pytest

from grow_core import KeyStore
from tests.core.command import grow, photo, start
from tests.core.processes import fill_disk_at, posix_only, run


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return KeyStore("keys")


def test_new_key_is_listed_and_never_replaced(store):
    assert "Back it up" in grow("key", "new", "Studio").out
    fingerprint = store.load("studio").fingerprint
    assert grow("key", "new", "STUDIO").code == 2
    assert grow("key", "list").out == f"studio  {fingerprint}  0 messages  (not in a backup: the secret)\n"


@pytest.mark.parametrize("words", [("new", "../out"), ("list", "--key", "x"), ("list", "--keys", ""), ()])
def test_bad_usage_writes_nothing(words):
    result = grow("key", *words)
    assert result.code == 2 and "error:" in result.err
    assert not os.listdir()


def test_list_goes_on_past_a_damaged_key(store):
    (store.create("a").folder / "key.txt").write_text("")
    store.create("b")
    result = grow("key", "list")
    assert result.code == 2 and result.out.startswith("b ") and "key.txt" in result.err


def test_export_and_import_keep_both_keys_and_print_no_secret(store):
    key = store.add("studio", bytes(range(32)))
    word = key.ledger.add("Painted by Zoë")
    results = [
        grow("key", "export", "studio", "-o", "backup.txt"),
        grow("key", "new", "studio", "--keys", "other"),
        grow("key", "import", "backup.txt", "--keys", "other"),
        grow("key", "import", "backup.txt", "--keys", "other"),
    ]
    assert [result.code for result in results] == [0] * 4
    assert "studio-2" in results[2].out and "already" in results[3].out
    assert bytes(range(32)).hex() not in repr(results)
    assert KeyStore("other").load("studio-2").ledger.find(word).text == "Painted by Zoë"


@posix_only
def test_export_is_private_and_overwrites_nothing(store):
    store.create("a")
    grow("key", "export", "a", "-o", "backup.txt")
    assert Path("backup.txt").stat().st_mode & 0o777 == 0o600
    Path("taken").write_text("mine")
    Path("link").symlink_to("elsewhere")
    for name in ("taken", "link", "no/folder"):
        assert grow("key", "export", "a", "-o", name).code == 2
    assert Path("taken").read_text() == "mine" and not Path("elsewhere").exists()


@posix_only
def test_full_disk_leaves_no_half_export(store):
    store.create("a")
    words = ["key", "export", "a", "-o", str(Path.cwd() / "backup.txt"), "--keys", str(store.root)]
    (output,) = run(store.root, fill_disk_at(40) + f"from grow_core.cli import main; main({words})")
    assert "Cannot write" in output and os.listdir() == ["keys"]


def test_cut_export_restores_the_key_but_fails(store):
    store.create("a").ledger.add("a long message")
    grow("key", "export", "a", "-o", "backup.txt")
    Path("cut.txt").write_bytes(Path("backup.txt").read_bytes()[:-9])
    result = grow("key", "import", "cut.txt", "--keys", "other")
    assert result.code == 2 and "lacks 1 message" in result.err
    assert KeyStore("other").load("a").same_secret(store.load("a"))


@pytest.mark.parametrize("name", ["missing.txt", ".", __file__])
def test_import_of_something_else(store, name):
    assert grow("key", "import", name).code == 2
    assert store.names() == []


@pytest.mark.parametrize("words", [("--help",), ("read", "--help"), ("key", "new", "a"), ("key", "list")])
def test_starts_without_torch(words):
    process = start(*words, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imports = process.communicate()[1].decode()
    assert process.returncode == 0 and "argparse" in imports and " torch" not in imports


def test_real_processes_make_different_keys():
    for name in "ab":
        start("key", "new", name, "--keys", "keys").communicate()
    assert not KeyStore("keys").load("a").same_secret(KeyStore("keys").load("b"))


def test_default_folder_is_under_home():
    start("key", "new", "a").communicate()
    assert len(list(Path().glob("**/grow-watermark/keys/a/key.txt"))) == 1


def test_a_copied_folder_is_imported_renamed_and_made_the_default(store):
    studio = store.create("studio")
    word = studio.ledger.add("Painted by Zoë")
    other = KeyStore("other")
    first = other.create("default")
    for words in (("import", "keys/studio"), ("rename", "studio", "ada"), ("default", "ada")):
        result = grow("key", *words, "--keys", "other")
        assert result.code == 0
    assert other.load("default").ledger.find(word).text == "Painted by Zoë"
    assert "old-default" in result.out and other.load("old-default").same_secret(first)


def test_a_back_catalogue_is_recorded_once_and_every_file_is_accounted_for(store):
    Path("old/2019").mkdir(parents=True)
    photo().save("old/2019/coffee.jpg")
    photo().resize((20, 1)).save("old/strip.png")
    for name in ("torn.png", "notes.txt", "clip.mp4"):
        Path("old", name).write_text("x")
    before = Path("old/2019/coffee.jpg").read_bytes()
    first, again = grow("record", "add", "old"), grow("record", "add", "old/2019")
    assert first.code == 2 and all(
        name in first.err for name in ("strip.png", "torn.png", "notes.txt", "clip.mp4")
    )
    assert "1 recorded, 0 already on record, 2 failed" in first.err
    assert again.code == 0 and "already on record" in again.out
    (row,) = grow("record", "list", "coffee", "--json").rows
    assert (row["marked"], row["message"], row["sha256"]) == (False, None, hashlib.sha256(before).hexdigest())
    assert Path("old/2019/coffee.jpg").read_bytes() == before


def test_a_folder_with_no_pictures_makes_no_key(store):
    assert grow("record", "add", ".").code == 2
    assert store.names() == []
