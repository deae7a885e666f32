import io
from dataclasses import replace
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from grow_core.errors import GrowError
from grow_core.keys.backup import export_history, export_key
from grow_core.keys.keystore import KeyStore
from grow_core.keys.restore import restore
from tests.core.keys.entries import entry


@pytest.fixture
def home(tmp_path):
    store = KeyStore(tmp_path / "home")
    for number, name in enumerate(("default", "a-studio")):
        key = store.create(name)
        key.record.add(replace(entry(number), word=key.ledger.add(f"painted with {name}")))
    return store


@pytest.fixture
def away(tmp_path):
    return KeyStore(tmp_path / "away")


def files_in(folder, start):
    return [
        (path.relative_to(start).as_posix(), path.read_bytes())
        for path in folder.rglob("*")
        if path.is_file()
    ]


def zipped(files):
    data = io.BytesIO()
    with ZipFile(data, "w", ZIP_DEFLATED) as archive:
        for name, contents in files:
            archive.writestr(name, contents)
    return data.getvalue()


KEPT = {
    "two downloads": lambda home: [
        ("grow-history-default (1).txt", export_history(home, "default")),
        ("grow-key-default.txt", home.key_file("default")),
    ],
    "the folder's files": lambda home: sorted(files_in(home.root / "default", home.root / "default"))[::-1],
    "the zipped folder": lambda home: [
        (
            "x.zip",
            zipped([*files_in(home.root / "default", home.root), ("__MACOSX/default/._key.txt", b"\0")]),
        )
    ],
    "the files zipped": lambda home: [
        ("My key.zip", zipped(files_in(home.root / "default", home.root / "default")))
    ],
}


@pytest.mark.parametrize("kept", KEPT)
def test_each_kind_of_backup_restores_the_whole_key(home, away, kept):
    restored = restore(away, KEPT[kept](home))
    assert [(each.messages, each.pictures) for each in restored.keys] == [(1, 1)]
    assert restored.problems == []
    assert export_key(away, "default") == export_key(home, "default")


@pytest.mark.parametrize("default", ["default", "a-studio"])
def test_a_zip_of_all_keys_keeps_their_names_and_the_default(home, away, default):
    home.create("0-first")
    home.make_default(default)
    restore(away, [("keys.zip", zipped(sorted(files_in(home.root, home.root.parent))))])
    assert away.default() == default
    assert [export_key(away, name) for name in away.names()] == [
        export_key(home, name) for name in home.names()
    ]


def test_a_history_waits_for_its_own_key(home, away):
    away.create("default")
    for part in (export_history(home, "default"), (home.root / "default" / "ledger.txt").read_bytes()):
        with pytest.raises(GrowError, match="together with its key file"):
            restore(away, [("later.txt", part)])
    restore(away, [("key.txt", home.key_file("default"))])
    (imported,) = restore(away, [("later.txt", export_history(home, "default"))]).keys
    assert (imported.key.name, imported.messages, imported.pictures) == ("imported", 1, 1)
    assert len(away.load("default").ledger.words()) == 0


def test_a_bad_file_is_named_and_the_rest_is_imported(home, away):
    files = [
        ("notes.txt", b"milk"),
        ("torn.txt", home.key_file("a-studio")[:30]),
        ("record.sqlite", b"SQLite format 3\0" + bytes(999)),
        ("cut.txt", export_key(home, "default")[:-9]),
    ]
    restored = restore(away, files)
    assert away.names() == ["default"]
    assert all(name in " ".join(restored.problems) for name, _ in files)


@pytest.mark.parametrize("data", [b"PK", zipped([("key.txt", b"x" * 99)])[:-9], zipped([("a.png", b"")])])
def test_a_zip_with_no_key_is_refused(away, data):
    with pytest.raises(GrowError, match=r"damaged|no GROW key"):
        restore(away, [("keys.zip", data)])
    assert away.names() == []
