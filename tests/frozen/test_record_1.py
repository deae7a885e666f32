"""What GROW 0.2.0 stored opens whole, and that release cannot damage what this one stores."""

import json
import shutil
import sqlite3
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import pytest

from grow_core import GrowError, KeyStore, open_picture, read_picture
from grow_core.errors import DamagedRecordError
from grow_core.keys.backup import unsaved
from grow_core.keys.restore import restore
from grow_core.keys.salvage import repair
from tests.core.keys.entries import export_key
from tests.core.processes import as_another_user, posix_only

FOLDER = Path(__file__).parent / "record-1"
LINES = (FOLDER / "export.txt").read_text().splitlines()
ROWS = [json.loads(line.split(" ", 2)[2]) for line in LINES if line.startswith("picture ")]
MESSAGES = {"", "007", "@ada_paint", "Painted by Zoë", "Client: Rose & Co"}


@pytest.fixture
def store(tmp_path):
    return KeyStore(shutil.copytree(FOLDER / "keys", tmp_path / "keys"))


def assert_whole(key):
    stored = [row | {name: b64decode(row[name]) for name in ("sketch", "thumbnail")} for row in ROWS]
    assert [{name: getattr(entry, name) for name in ROWS[0]} for entry in key.record.entries()] == stored
    assert (len(stored), key.record.count(), len(key.record.descriptors())) == (4, 3, 4)
    assert {entry.text for entry in key.ledger.entries().values()} == MESSAGES


def test_the_record_migrates_whole_and_names_its_picture(store):
    key = store.load("test")
    assert_whole(key)
    assert [entry.name for entry in key.record.page()] == ["launch.mp4", "café.jpg", None]
    assert not unsaved(key).secret
    assert {entry.role for entry in key.ledger.entries().values()} == {""}
    own = key.ledger.find(key.ledger.add("@ada_paint"))
    assert (own.own, own.first_marked[:10]) == (True, "2027-01-02")
    assert read_picture(open_picture(FOLDER / "coffee.jpg").pixels, key).matches[0].work.name == "café.jpg"


@pytest.mark.parametrize("names", [["export.txt"], ["history.txt", "keys/test/key.txt"], ["keys"]])
def test_each_backup_imports_whole_and_is_exported_whole(tmp_path, names):
    kept = shutil.copytree(FOLDER, tmp_path / "kept")
    first, second = KeyStore(tmp_path / "first"), KeyStore(tmp_path / "second")
    restored = restore(first, [(name, kept / name) for name in names])
    assert (restored.problems, restored.keys[0].messages, restored.keys[0].pictures) == ([], 5, 3)
    restore(second, [("again.txt", export_key(first, "test"))])
    assert_whole(second.load("test"))
    assert (kept / "keys/test/record.sqlite").read_bytes() == (
        FOLDER / "keys/test/record.sqlite"
    ).read_bytes()


def test_a_folder_with_no_ledger_brings_its_record_to_its_own_key(store, tmp_path):
    (store.root / "test" / "ledger.txt").unlink()
    away = KeyStore(tmp_path / "away")
    other = away.create("default")
    assert restore(away, [("test", store.root / "test")]).problems == []
    assert (away.load("test").record.count(), other.record.count()) == (3, 0)


def test_a_secret_that_was_stored_before_leaves_the_file(store):
    path, secret = store.root / "test" / "record.sqlite", bytes(range(32)).hex()
    prompts = [f"a fox, {secret}, at dusk", ("x" * 740 + secret)[:800]]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA secure_delete = ON")
        database.executemany(
            "UPDATE pictures SET prompt = ? WHERE rowid = ?", zip(prompts, (1, 2), strict=True)
        )
    found = [entry.prompt for entry in store.load("test").record.page()]
    assert found == [None, "x" * 740, "a fox, (GROW removed a key's secret from here), at dusk"]
    assert secret[:24].encode() not in path.read_bytes()


def test_a_cut_record_is_not_migrated_but_salvaged(store):
    key, path = store.load("test"), store.root / "test" / "record.sqlite"
    path.write_bytes(cut := path.read_bytes()[:-4096])
    with pytest.raises(DamagedRecordError):
        key.record.count()
    repair(key)
    assert "café.jpg" in [entry.name for entry in key.record.page()]
    assert [each.read_bytes() for each in key.folder.glob("damaged-*")] == [cut]


@posix_only
def test_a_record_that_cannot_be_written_is_read_all_the_same(store):
    code = "print(store.load('test').record.count())"
    assert as_another_user(store.root, {"test": 0o555, "test/record.sqlite": 0o444}, code) == "3"


@pytest.mark.parametrize(
    "statement",  # how each read and write of that release begins
    [
        "SELECT count(*) FROM pictures WHERE clip IS NULL",
        "SELECT id, word, time FROM pictures WHERE id = 'a'",
        "SELECT sketch FROM pictures WHERE word = 'a'",
    ],
)
@pytest.mark.parametrize("name", ["test", "new"])
def test_the_last_release_is_stopped_and_told_why(store, name, statement):
    store.create("new").record.merge(store.load("test").record.page())
    with closing(sqlite3.connect(store.root / name / "record.sqlite")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)  # at 0 it would make its own table
        with pytest.raises(sqlite3.OperationalError, match=r"newer GROW.*update GROW"):
            database.execute(statement)


def test_a_later_format_is_refused_and_left_alone(store):
    path = store.root / "test" / "record.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 3")
    before, key = path.read_bytes(), store.load("test")
    for attempt in (key.record.count, lambda: key.record.delete([]), lambda: repair(key)):
        with pytest.raises(GrowError, match="newer GROW"):
            attempt()
    assert path.read_bytes() == before
