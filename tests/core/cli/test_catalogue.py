"""Marking folders, and the record and evidence that follow."""

import hashlib
import os
import re
from pathlib import Path

import pytest
from PIL import Image, ImageOps

from grow_core import KeyStore
from grow_core.stress.transplant import transplant
from tests.core.command import grow, mark, photo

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
    assert "not this picture with this mark" in mark("in", "out").err
    assert mark("in", "out", "--force").code == 0
    assert mark("in", "out", message="@bo").code == 2
    ImageOps.mirror(photo()).save("in/a.jpg")
    assert mark("in", "out").code == 2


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
    assert files("out") == ["Acme_Ltd/a.jpg", "Zoë/a.jpg"]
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
    assert grow("evidence", "in/a.jpg", "-o", "none.html").code == 1 and not Path("none.html").exists()
