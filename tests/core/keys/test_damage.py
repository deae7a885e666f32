import random
from pathlib import Path

import pytest

from grow_core.errors import DamagedRecordError, GrowError
from grow_core.keys.backup import unsaved
from grow_core.keys.credit import Credit
from grow_core.keys.keystore import KeyStore
from grow_core.keys.restore import restore
from grow_core.keys.salvage import repair
from tests.core.command import grow
from tests.core.keys.entries import entry, export_key, imported
from tests.core.processes import as_another_user, posix_only

ENTRIES = [entry(n, name=f"{n}.png", thumbnail=random.Random(n).randbytes(2500)) for n in range(60)]
# Each with the fewest entries that must be saved.
DAMAGE = {
    "emptied": (lambda data: b"", 0),
    "overwritten": (lambda data: b"rubbish" * 999, 0),
    "halved": (lambda data: data[: len(data) // 2], 15),
    "a byte short": (lambda data: data[:-1], 58),
    "a hole": (lambda data: data[: 60 * 4096] + bytes(3 * 4096) + data[63 * 4096 :], 55),
}


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = KeyStore("keys")
    key = store.create("default")
    key.ledger.add("painted by Ada")
    key.record.merge(ENTRIES)
    return store


@pytest.fixture(params=DAMAGE)
def damaged(request, store):
    """The sound backup, the damaged bytes, and how many entries are left at least."""
    (damage, least), path = DAMAGE[request.param], store.root / "default" / "record.sqlite"
    backup = export_key(store, "default")
    path.write_bytes(damage(path.read_bytes()))
    return backup, path.read_bytes(), least


def test_the_key_is_exported_regardless_and_nobody_takes_it_for_complete(store, damaged):
    result = grow("key", "export", "default", "--history", "-o", "backup.txt")
    assert result.code == 2 and "is damaged" in result.err
    restored = restore(KeyStore("away"), [("backup.txt", Path("backup.txt"))])
    assert restored.keys[0].key.same_secret(store.load("default"))
    assert restored.keys[0].messages == 1 and restored.keys[0].pictures >= damaged[2]
    assert "from a damaged record" in restored.problems[0]
    assert (store.root / "default" / "record.sqlite").read_bytes() == damaged[1]


def test_repair_saves_what_is_left_and_keeps_the_original(store, damaged):
    key = store.load("default")
    with pytest.raises(DamagedRecordError, match="key repair default"):
        list(key.record.entries())
    assert grow("key", "repair").code == 0
    left = list(key.record.entries())
    assert len(left) >= damaged[2] and all(each in ENTRIES for each in left)
    assert unsaved(key).pictures == len(left)
    assert [path.read_bytes() for path in key.folder.glob("damaged-*")] == [damaged[1]]
    assert grow("key", "repair").out == "Nothing is damaged.\n"


def test_a_backup_mends_a_damaged_record(store, damaged):
    assert list(imported(store, damaged[0]).key.record.entries()) == ENTRIES


def test_a_damaged_record_in_a_copied_folder_is_named_and_salvaged(store, damaged):
    restored = restore(KeyStore("away"), [("keys", store.root)])
    assert restored.keys[0].pictures >= damaged[2]
    assert "record.sqlite is damaged" in restored.problems[0]


def test_the_list_of_keys_names_an_empty_record(store):
    (store.root / "default" / "record.sqlite").write_bytes(b"")
    result = grow("key", "list")
    assert result.code == 2 and "(damaged)" in result.out and "record.sqlite is damaged" in result.err


@pytest.mark.parametrize("damage", [(b"Ada", b"Eve"), (b"Z ", b"? "), (b'Ada"', b"A")])
def test_a_damaged_ledger_line_is_named_until_it_is_restored(store, damage):
    key, path = store.load("default"), store.root / "default" / "ledger.txt"
    backup = export_key(store, "default")
    path.write_bytes(path.read_bytes().replace(*damage))
    key.ledger.add("a later message")
    for words in (("list",), ("export", "default", "-o", "b.txt"), ("import", "keys", "--keys", "away")):
        result = grow("key", *words)
        assert result.code == 2 and "1 damaged line" in result.err
    imported(store, backup)
    assert grow("key", "list").code == 0


def test_repair_takes_rubbish_out_of_a_ledger(store):
    key, path = store.load("default"), store.root / "default" / "ledger.txt"
    sound = path.read_bytes()
    path.write_bytes(damaged := sound + b"rub\xffbish\r\n")
    assert "1 damaged line" in repair(key)[0]
    assert path.read_bytes() == sound
    assert [each.read_bytes() for each in key.folder.glob("damaged-*")] == [damaged]


def test_a_damaged_credit_is_an_error_and_not_an_empty_one(store):
    key = store.load("default")
    key.set_credit(Credit("Ada"))
    (key.folder / "credit.txt").write_bytes(key.credit_line().replace(b"Ada", b"Eve"))
    with pytest.raises(GrowError, match="damaged"):
        key.credit  # noqa: B018
    assert grow("key", "credit", "--creator", "Ada").code == 0
    assert key.credit == Credit("Ada")


def test_a_key_that_is_renamed_during_a_run_writes_to_its_own_files(store):
    key = store.load("default")
    store.create("other")
    store.make_default("other")
    store.rename("other", "default")
    word = key.ledger.add("written after the swap")
    key.record.add(entry(99))
    old, new = store.load("old-default"), store.load("default")
    assert old.ledger.find(word) and old.record.count() == 61
    assert sorted(path.name for path in new.folder.iterdir()) == ["is-default", "key.txt"]


@posix_only
@pytest.mark.parametrize("modes", [{".": 0}, {".": 0o444}, {"studio": 0}, {"studio/record.sqlite": 0}])
def test_what_may_not_be_read_does_not_look_like_nothing(store, modes):
    store.rename("default", "studio")
    output = as_another_user(store.root, modes, "print(store.load_for_marking('default')[0].record.count())")
    assert "GrowError: Cannot" in output and ("Permission denied" in output or "unable to open" in output)
