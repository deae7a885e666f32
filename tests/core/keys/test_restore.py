import io
import re
import sys
import zipfile
from dataclasses import replace
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from grow_core.errors import GrowError
from grow_core.keys.keyfile import encode_secret
from grow_core.keys.keystore import KeyStore
from grow_core.keys.restore import restore
from tests.core.keys.entries import entry, export_history, export_key
from tests.core.processes import run, with_little_memory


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


def joined(home, names=("a-studio", "default")):
    return [export_key(home, name) for name in names]


SEVERAL = {
    "joined": lambda home: [("both.txt", b"".join(joined(home)))],
    "joined with no line break": lambda home: [("both.txt", b"".join(map(bytes.strip, joined(home))))],
    "joined in UTF-16": lambda home: [
        ("both", b"".join(each.decode().encode("utf-16") for each in joined(home)))
    ],
    "histories before keys": lambda home: [
        ("all.txt", b"".join(export_history(home, name) for name in home.names())),
        *((f"{name}/key.txt", home.key_file(name)) for name in home.names()),
    ],
    "a zip of exports": lambda home: [("x.zip", zipped(zip(("a.txt", "b.txt"), joined(home), strict=True)))],
    "a folder of keys": lambda home: [("home", home.root)],
}


@pytest.mark.parametrize("kept", SEVERAL)
@pytest.mark.parametrize("chunk", [9000, 1 << 21])
def test_several_keys_are_all_imported_each_with_its_own_pictures(home, away, kept, chunk, monkeypatch):
    monkeypatch.setattr("grow_core.keys.parts._CHUNK", chunk)
    for name in home.names():
        key = home.load(name)
        key.record.merge(entry(n, word=key.ledger.add(f"{name} {n}")) for n in range(10, 30))
    restored = restore(away, SEVERAL[kept](home))
    assert (restored.problems, [each.pictures for each in restored.keys]) == ([], [21, 21])
    assert joined(away) == joined(home)


def test_a_folder_of_exports_is_imported_whatever_their_names(home, away, tmp_path):
    home.make_default("a-studio")
    folder = tmp_path / "kept" / "2027"
    folder.mkdir(parents=True)
    for name, data in zip(("z", "a.key"), joined(home, home.names()), strict=True):
        (folder / name).write_bytes(data)
    (folder / "photo.jpg").write_bytes(b"\xff\xd8")
    (folder / "0-torn.zip").write_bytes(b"PK")
    restored = restore(away, [("kept", folder.parent)])
    assert (away.names(), away.default()) == (home.names(), "a-studio")
    assert ["0-torn.zip" in problem for problem in restored.problems] == [True]


def test_keys_imported_one_by_one_keep_their_default(home, away):
    home.make_default("a-studio")
    for name in ("old-default", "a-studio"):
        restore(away, [("backup.txt", export_key(home, name))])
    assert away.default() == "a-studio"


@pytest.mark.parametrize("damage", [(b"grow-key", b"gr0w-key"), (b"check ", b"check 0")])
def test_the_pictures_of_a_joined_backup_with_no_usable_key_go_to_no_other(home, away, damage):
    first, second = joined(home)
    restored = restore(away, [("both.txt", first + second.replace(*damage))])
    assert "damaged" in restored.problems[0]
    assert list(away.load("a-studio").record.entries()) == list(home.load("a-studio").record.entries())


def test_the_editors_one_file_is_a_whole_backup(home, away):
    file = home.key_file("default") + b"name default\n" + export_history(home, "default")
    assert restore(away, [("grow-key-default.txt", file)]).problems == []
    assert export_key(away, "default") == export_key(home, "default")


@pytest.mark.parametrize("method", sorted({8, 12, 14, getattr(zipfile, "ZIP_ZSTANDARD", 8)}))
def test_a_damaged_zip_of_any_method_is_named(home, away, method):
    with ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr("a.txt", export_key(home, "default"))
    data = file.getvalue()
    with pytest.raises(GrowError, match=r"x/a\.txt: it is damaged"):
        restore(away, [("x.zip", data[:40] + bytes(30) + data[70:])])


@pytest.mark.skipif(sys.platform != "linux", reason="needs a sparse file, and a cap on memory")
@pytest.mark.parametrize("start", [b"", b"PK", b"SQLite format 3\0", encode_secret(bytes(32))])
def test_a_file_of_2_gb_is_refused_in_little_memory(away, tmp_path, start):
    with (tmp_path / "huge").open("wb") as file:
        file.write(start)
        file.truncate(2 << 30)
    words = ["key", "import", file.name, "--keys", str(away.root)]
    code = f"from grow_core.cli import key, main\n{with_little_memory(100)}print(main({words}))"
    (output,) = run(away.root, code)
    assert "2\nerror: " in output and re.search("huge.*(damaged|no backup)", output)


def test_an_export_that_is_cut_anywhere_after_its_key_says_so(home, away):
    data = export_key(home, "default")
    for size in range(data.index(b"\nname"), len(data) - 1, 23):
        assert "cut short" in restore(away, [("cut.txt", data[:size])]).problems[0]
