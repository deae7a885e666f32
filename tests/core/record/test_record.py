import random
from dataclasses import replace

import pytest

from grow_core.errors import GrowError
from grow_core.keys.key import Key
from grow_core.keys.keystore import KeyStore
from grow_core.keys.restore import restore
from grow_core.record.entry import File
from tests.core.keys.entries import entry, export_key, imported
from tests.core.processes import fill_disk_at, posix_only, run, start

ADDING = "from tests.core.keys.entries import entry\nrecord = store.load('default').record\n"


@pytest.fixture
def store(tmp_path):
    store = KeyStore(tmp_path / "home")
    store.create("default")
    return store


@pytest.fixture(params=["disk", "memory"])
def record(request, store):
    return (store.load("default") if request.param == "disk" else Key("test", bytes(32))).record


def test_entries_are_listed_in_pages_and_deleted(record):
    entries = [entry(n, time=f"2027-01-0{n + 1}T00:00:00Z", seed=2**64 - 1, name="é'\n") for n in range(5)]
    for each in entries:
        record.add(each)
    assert record.page(0, 2) + record.page(2, 9) == entries[::-1]
    assert record.thumbnail(entries[1].id) == entries[1].thumbnail
    assert record.delete([entries[1].id, "no such id"]) == 1
    assert (record.count(), record.get(entries[1].id)) == (4, None)


def test_a_repeat_completes_an_entry_and_keeps_the_first_file(record):
    record.add(entry(1, prompt="a fox", seed=0))
    record.add(entry(1, name="a.png", sha256="a" * 64, time="2030-01-01T00:00:00Z"))
    record.add(entry(1, name="b.png", sha256="b" * 64, seed=5))
    assert record.page() == [
        entry(
            1,
            prompt="a fox",
            seed=0,
            name="a.png",
            sha256="a" * 64,
            other_files=(File("b.png", "b" * 64, None, None),),
        )
    ]


def test_reading_writes_nothing(store):
    key = store.load("default")

    def look():
        before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in key.folder.iterdir()}
        found = key.record.count(), len(key.record.page()), len(key.record.descriptors())
        assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in key.folder.iterdir()}
        return found

    assert look() == (0, 0, 0)
    key.record.add(entry(1))
    assert look() == (1, 1, 1)


@posix_only
def test_the_file_is_private_and_a_deleted_entry_leaves_no_trace(store):
    key = store.load("default")
    key.record.add(entry(1, prompt="a private prompt"))
    key.record.delete([entry(1).id])
    assert b"private" not in (key.folder / "record.sqlite").read_bytes()
    assert (key.folder / "record.sqlite").stat().st_mode & 0o077 == 0


def test_the_largest_entries_take_under_7_kb(store):
    key, noise = store.load("default"), random.Random(0).randbytes
    full = {"thumbnail": noise(3000), "name": "n" * 255, "prompt": "p" * 800, "sha256": "a" * 64}
    key.record.merge(entry(n, sketch=noise(588), **full) for n in range(500))
    assert (key.folder / "record.sqlite").stat().st_size / 500 < 7168


def test_racing_processes_lose_nothing(store):
    code = ADDING + "for n in range(10): record.add(entry(100 * number + n)); record.add(entry(999))"
    assert run(store.root, code, 3) == [""] * 3
    assert store.load("default").record.count() == 31


def test_a_kill_in_the_middle_of_a_write_loses_only_that_write(store):
    store.load("default").record.add(entry(0))
    code = ADDING + (
        "def entries():\n"
        "    yield from (entry(n, thumbnail=bytes(3000)) for n in range(1, 2000))\n"
        "    print(flush=True); sys.stdin.readline()\n"
        "record.merge(entries())"
    )
    (process,) = start(store.root, code)
    process.stdout.readline()
    process.kill()
    process.communicate()
    assert (store.root / "default" / "record.sqlite-journal").exists()
    assert store.load("default").record.page() == [entry(0)]


@posix_only
def test_a_full_disk_is_named_and_loses_nothing(store):
    store.load("default").record.add(entry(0))
    code = ADDING + fill_disk_at(30_000) + "record.merge(entry(n) for n in range(1, 500))"
    assert "Check that the disk has room" in run(store.root, code)[0]
    assert store.load("default").record.page() == [entry(0)]


def test_a_damaged_file_is_named_and_left_alone(store):
    path = store.root / "default" / "record.sqlite"
    path.write_bytes(b"rubbish" * 999)
    with pytest.raises(GrowError, match="is damaged"):
        store.load("default").record.add(entry(0))
    assert path.read_bytes() == b"rubbish" * 999


@pytest.mark.parametrize("encoding", ["ascii", "utf-16"])
def test_records_merge_on_import(store, tmp_path, encoding):
    away = KeyStore(tmp_path / "away")
    other = imported(away, export_key(store, "default")).key
    named = entry(2, name="name x\n第二.png", sha256="a" * 64)
    store.load("default").record.merge([entry(1), named])
    other.record.merge([entry(2, time="2001-01-01T00:00:00Z"), entry(3)])
    result = imported(away, export_key(store, "default").decode().replace("\n", "\r\n").encode(encoding))
    assert (result.pictures, other.record.count()) == (2, 3)
    assert other.record.get(named.id) == replace(named, time="2001-01-01T00:00:00Z")


def test_a_cut_or_altered_backup_counts_the_pictures_lost(store, tmp_path):
    store.load("default").record.merge(entry(n, name=f"{n}.png") for n in range(3))
    data = export_key(store, "default").replace(b"1.png", b"7.png")[:-5]
    result = restore(KeyStore(tmp_path / "away"), [("cut.txt", data)])
    assert result.keys[0].pictures == 1 and "lacks 2 recorded pictures" in result.problems[0]


def test_every_file_of_a_picture_is_found_by_its_hash_and_by_its_source(record):
    old = entry(1, name="a.png", sha256="a" * 64, source_sha256="1" * 64, settings="strength 1")
    new = replace(old, sha256="b" * 64, source_sha256="2" * 64)
    for each in (entry(1, title="a fox", grown=True), old, new, old):
        record.add(each)
    (listed,) = record.page()
    assert (listed.label, listed.sha256, listed.grown) == ("a.png", "b" * 64, True)
    assert [each.file for each in record.with_hash("a" * 64)] == [old.file]
    assert [each.file for each in record.with_source("2" * 64)] == [new.file]
    assert record.with_hash(old.pixels_sha256) == [listed]
    assert record.with_hash("1" * 64) == record.with_source("a" * 64) == []
    record.delete([old.id])
    assert record.with_hash("a" * 64) == record.descriptors() == []


def test_two_sources_that_give_the_same_file_are_both_remembered(record):
    bare = entry(1, name="a.png", sha256="a" * 64)
    first, second = (replace(bare, source_sha256=digit * 64, settings="s") for digit in "12")
    for each in (bare, first, second, bare, first):
        record.add(each)
    assert [each.file for each in record.with_hash("a" * 64)] == [second.file, first.file]
