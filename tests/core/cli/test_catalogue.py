"""Marking folders, and the record and evidence that follow."""

import csv
import hashlib
import json
import os
import re
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageOps, PngImagePlugin

from grow_core import KeyStore, mark_files
from grow_core.keys.credit import Credit
from grow_core.stress.transplant import transplant
from tests.core.command import grow, mark, photo
from tests.core.media.test_workflows import PROMPT
from tests.core.processes import posix_only

HOSTILE = '<script>alert("x")</script> {recorded}'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    KeyStore("keys").add("default", bytes(range(32)))
    os.makedirs("in/sub")
    exif = Image.Exif()
    exif[0x8298] = "Copyright Ada"
    photo().save("in/a.jpg", exif=exif, quality=95)


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_a_folder_is_marked_past_bad_files_and_resumed():
    ImageOps.flip(photo()).save("in/sub/b.bmp")
    Path("in/bad.png").write_text("hello")
    first = mark("in", "in/out", "--jobs", "2")
    assert first.code == 2 and "bad.png" in first.err and "2 marked, 0 already done, 1 failed" in first.err
    assert files("in/out") == ["a.jpg", "sub/b.bmp.png"]
    assert b"Copyright Ada" in Path("in/out/a.jpg").read_bytes()

    os.remove("in/bad.png"), os.remove("in/out/a.jpg")
    before = os.stat("in/out/sub/b.bmp.png").st_mtime_ns
    second = mark("in", "in/out")
    assert second.code == 0 and "1 marked, 1 already done" in second.err
    assert os.stat("in/out/sub/b.bmp.png").st_mtime_ns == before
    rows = grow("record", "list", "--json").rows
    assert sorted((row["name"], row["message"]) for row in rows) == [("a.jpg", "@ada"), ("b.bmp.png", "@ada")]


def test_a_file_in_the_way_does_not_pass_for_done():
    os.mkdir("out")
    photo().save("out/a.jpg")
    for options in ((), ("--replace-outdated",)):
        assert "is not a copy on this key's record" in mark("in", "out", *options).err
    assert mark("in", "out", "--force").code == 0


def retouch(path):
    """By less than a price tag's digit."""
    image = Image.open(path)
    ImageDraw.Draw(image).rectangle((50, 50, 53, 58), "black")
    image.save(path, quality=95, exif=image.getexif())


CHANGES = {
    "pixels": (lambda: retouch("in/a.jpg"), (), "in/a.jpg has changed"),
    "copyright": (lambda: edit("in/a.jpg", b"Ada", b"Eve"), (), "in/a.jpg has changed"),
    "strength": (lambda: None, ("--strength", "1.7"), "another message, strength or credit"),
    "message": (lambda: None, ("--message", "@bo"), "another message, strength or credit"),
    "credit": (lambda: KeyStore("keys").load("default").set_credit(Credit("Ada")), (), "or credit"),
}


def edit(path, old, new):
    Path(path).write_bytes(Path(path).read_bytes().replace(old, new))


@pytest.mark.parametrize("change", CHANGES)
def test_an_outdated_copy_fails_until_it_is_replaced(change):
    make, options, cause = CHANGES[change]
    mark("in", "out")
    old = Path("out/a.jpg").read_bytes()
    make()
    result = mark("in", "out", *options)
    assert result.code == 2 and not result.out and Path("out/a.jpg").read_bytes() == old
    assert all(
        words in result.err for words in ("a.jpg is outdated", cause, "--replace-outdated", "1 outdated")
    )
    assert mark("in", "out", *options, "--replace-outdated").code == 0
    new = Path("out/a.jpg").read_bytes()
    assert new != old and KeyStore("keys").load("default").record.with_hash(hashlib.sha256(new).hexdigest())
    assert "already marked" in mark("in", "out", *options).out


def test_a_change_that_a_clients_copy_does_not_show_is_replaced_once():
    key = KeyStore("keys").load("default")
    photo().save("in/a.jpg", comment="one")
    photo().save("in/b.jpg", comment="two")

    def states(**settings):
        return [each.state for each in mark_files(["in"], "out", key, recipients=["Ann"], **settings)]

    assert states() == ["marked"] * 2
    edit("in/a.jpg", b"one", b"six")
    assert states() == ["outdated", "already done"]
    assert states(replace_outdated=True) == ["marked", "already done"]
    assert states() == ["already done"] * 2


def test_a_dry_run_writes_nothing_and_the_manifest_says_who_got_what():
    command = ("mark", "in", "-o", "out", "--recipient", "Lee, Bob", "--recipient", "=1+1")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert grow(*command, "--dry-run").out.count("would be marked") == 2
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
    assert not Path("out").exists()
    assert "is not a manifest" in grow(*command, "--manifest", "in/a.jpg").err
    for state in ("marked", "already done"):
        assert grow(*command, "--manifest", "who.csv").code == 0
        rows = list(csv.DictReader(Path("who.csv").read_text("utf-8-sig").splitlines()))
        assert [(row["recipient"], row["state"]) for row in rows] == [("Lee, Bob", state), ("'=1+1", state)]
    for row in rows:
        assert hashlib.sha256(Path(row["copy"]).read_bytes()).hexdigest() == row["sha256"]
        assert grow("read", row["copy"], "--json").rows[0]["message"] == row["recipient"].lstrip("'")


@posix_only
def test_every_file_that_is_left_out_or_left_over_is_named():
    mark("in", "out")
    os.rename("in/a.jpg", "in/.a.jpg")
    Path("in/scan").write_bytes(Path("in/.a.jpg").read_bytes())
    Path("in/linked").symlink_to(Path("in/sub").resolve())
    photo().save("out/theirs.png")
    lines = mark("in", "out").err.splitlines()
    causes = [
        "in/.a.jpg. Its name starts with a dot",
        "in/linked. It is a link",
        "in/scan. Its name does not end",
    ]
    assert all(cause in line for cause, line in zip(causes, lines, strict=False))
    assert "out/a.jpg has no original" in lines[3] and lines[4].endswith("3 skipped, 1 without original.")


def test_one_clients_name_is_not_in_anothers_paths():
    os.rename("in/a.jpg", "in/rose for ACME.jpg")
    for name in ("rose", "Acme"):
        grow("mark", "in", "-o", name, "--recipient", name)
    assert files("Acme") == ["Acme/rose for ACME.jpg"]
    for _ in range(2):
        assert grow("mark", "Acme", "-o", "out", "--recipient", "Globex").code == 0
    assert files("out") == ["Globex/rose for.jpg"]
    assert grow("read", "out", "--json").rows[0]["messages"] == ["Globex"]


def test_the_record_keeps_the_prompt_that_a_clients_copy_does_not():
    info = PngImagePlugin.PngInfo()
    info.add_text("prompt", json.dumps(PROMPT))
    photo().save("b.png", pnginfo=info)
    assert grow("mark", "b.png", "-o", "out", "--recipient", "Ann").code == 0
    assert Image.open("out/Ann/b.png").text == {}
    assert [(row["prompt"], row["seed"]) for row in grow("record", "list", "--json").rows] == [("a fox", 42)]


def test_an_address_reaches_the_ledger_only_by_choice():
    Path("list.csv").write_text("Ann,a.b@example.org\n")
    result = grow("mark", "in", "-o", "out", "--recipients", "list.csv")
    assert (
        result.code == 2
        and "--column" in result.err
        and not KeyStore("keys").load("default").ledger.entries()
    )
    assert grow("mark", "in", "-o", "out", "--recipients", "list.csv", "--column", "2").code == 0
    assert grow("mark", "in", "-o", "out", "--recipient", "a_b@example.org").code == 0
    assert len(os.listdir("out")) == 2


def test_originals_are_never_overwritten():
    photo().save("in/sub/a.jpg")
    before = Path("in/sub/a.jpg").read_bytes()
    assert grow("mark", "in/a.jpg", "in/sub/a.jpg", "-o", "in/sub", "--message=", "--force").code == 2
    assert "holds the originals" in mark("in", "in/", "--force").err
    assert "no file or folder typo" in mark("typo", "out").err
    assert "Give a folder" in mark("in", "one.png").err
    assert Path("in/sub/a.jpg").read_bytes() == before


def test_each_recipient_gets_a_folder():
    Path("list.txt").write_text("Acme Ltd\r\n\r\n../Zoë\r\n", "utf-8-sig")
    assert grow("mark", "in/a.jpg", "-o", "out", "--recipients", "list.txt").code == 0
    assert files("out") == [
        "Acme_Ltd/a.jpg",
        f"Zoë_{hashlib.sha256('../Zoë'.encode()).hexdigest()[:8]}/a.jpg",
    ]
    assert [row["message"] for row in grow("read", "out", "--json").rows] == ["Acme Ltd", "../Zoë"]
    Path("list.txt").write_text("Zoë", "utf-16")
    assert "UTF-8" in grow("mark", "in", "-o", "out", "--recipients", "list.txt").err


def test_a_read_names_the_picture_until_its_entry_is_deleted():
    mark("in/a.jpg", "cup.png")
    assert "shows cup.png" in grow("read", "cup.png").out
    (row,) = grow("record", "list", "--json").rows
    assert row["sha256"] == hashlib.sha256(Path("cup.png").read_bytes()).hexdigest()
    assert grow("record", "delete", row["id"], "typo").code == 2
    assert grow("record", "delete", row["id"]).code == 0
    result = grow("read", "cup.png")
    assert result.code == 0 and "your mark, on a picture that you have no record of marking" in result.out
    assert "on another machine" in result.err


def test_the_evidence_page_is_whole_and_holds_nothing_private():
    mark("in/a.jpg", "in/sub/a&b.png", message=HOSTILE)
    Image.open("in/sub/a&b.png").crop((100, 0, 600, 400)).save("in/found.jpg")
    assert grow("evidence", Path("in/found.jpg").resolve(), "-o", "page.html").code == 0
    page = Path("page.html").read_text("utf-8")
    text = re.sub(r'"data:[^"]*"', "", page)
    assert (
        "a&amp;b.png" in text and "&lt;script&gt;" in text and "{recorded}" in text and "<script" not in text
    )
    for path in ("in/found.jpg", "in/sub/a&b.png"):
        assert hashlib.sha256(Path(path).read_bytes()).hexdigest() in text
    assert page.count("data:image/") == 2 and "does not prove" in text
    assert not any(
        each in text for each in (os.getcwd(), "in/sub", bytes(range(32)).hex(), "http:", "https:")
    )
    assert "exists" in grow("evidence", "in/found.jpg", "-o", "page.html").err


def test_no_evidence_is_claimed_for_a_transplant_or_an_unmarked_picture():
    mark("in/a.jpg", "cup.png")
    transplant(Image.open("cup.png"), Image.radial_gradient("L").resize((600, 400)).convert("RGB")).save(
        "x.png"
    )
    result = grow("evidence", "x.png", "-o", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert "no record" in result.err and "does not show that the picture is theirs" in page
    assert "cup.png" not in page
    assert grow("evidence", "in/a.jpg", "-o", "alike.html").code == 1
    assert "No mark was read" in Path("alike.html").read_text("utf-8")
    Image.radial_gradient("L").save("other.png")
    assert grow("evidence", "other.png", "-o", "none.html").code == 1 and not Path("none.html").exists()
