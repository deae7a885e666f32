"""`mark` and `read` on clip files: what is kept, and what is refused."""

import json
import re
import socket
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from grow_core import KeyStore
from grow_core.keys.credit import Credit
from grow_core.media import new_metadata
from tests.core.clips.footage import RATE, decoded, other, pan, sound_of, write
from tests.core.command import grow, mark
from tests.core.media.test_disclosure import exiftool, tags

SHORT = pan()[:6]
TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("keys").mkdir()
    KeyStore("keys").add("default", bytes(range(32)))


def read(path):
    (row,) = grow("read", path, "--json").rows
    return row


def facts(path):
    frames = decoded(path)
    first = frames[0]
    with av.open(path) as container:
        codec = container.streams.video[0].codec_context
        colours = [getattr(codec, tag) for tag in TAGS]
        stream = codec.codec.canonical_name, codec.sample_aspect_ratio, container.duration
    times = [frame.time for frame in frames]
    return (
        first.width,
        first.height,
        first.format.name,
        first.rotation,
        colours,
        times,
        stream,
    )


def error(one, other):
    first, second = (
        np.stack([each.to_ndarray(format="rgb24") for each in decoded(path)]) for path in (one, other)
    )
    return first.astype(float) - second


KINDS = {
    "sound.mp4": {"sound": "aac", "colorspace": 1, "color_primaries": 1, "color_trc": 1, "color_range": 1},
    "sound.webm": {"codec": "libvpx-vp9", "sound": "libopus"},
    "full.mp4": {"color_range": 2},
    "deep.mp4": {"format": "yuv420p10le", "colorspace": 9, "color_primaries": 9, "color_trc": 18},
    "turned.mov": {"rotation": 90},
    "uneven.mp4": {"stamps": [0, 40, 300, 333, 700, 1200], "sample_aspect_ratio": 2, "max_b_frames": 0},
    "prores.mov": {"codec": "prores_ks", "format": "yuv422p10le", "sound": "pcm_s16le"},
    "hevc.mp4": {"codec": "libx265"},
    "av1.mp4": {"codec": "libsvtav1"},
    "odd.webm": {"codec": "libvpx-vp9"},
}


@pytest.mark.parametrize("name", KINDS)
def test_a_marked_copy_reads_and_keeps_everything_else(name):
    write(name, SHORT[:, :-3, :-5] if name == "odd.webm" else SHORT, **KINDS[name])
    result = mark(name, copy := f"marked-{name}")
    assert (result.code, result.err) == (0, "")
    assert facts(copy) == facts(name)
    difference = error(name, copy)
    assert abs(difference.mean()) < 0.3
    assert difference.std() < 3
    if "sound" in KINDS[name]:
        assert sound_of(copy) == sound_of(name)
    row = read(copy)
    (match,) = row["matches"]
    assert (row["message"], match["geometry"], match["work"]["name"]) == (
        "@ada",
        "not resized or turned",
        copy,
    )
    assert match["times"] == [[0, row["duration"]]]


def test_a_copy_is_the_same_in_one_batch_or_several(monkeypatch):
    write("a.mp4", SHORT, sound="aac")
    assert mark("a.mp4", "one.mp4").code == 0
    monkeypatch.setattr("grow_core.media.video_copy._BATCH", 2 * SHORT[0, ..., 0].size)
    assert mark("a.mp4", "several.mp4").code == 0
    assert not error("one.mp4", "several.mp4").any()
    assert sound_of("several.mp4") == sound_of("a.mp4")


def test_timecode_and_subtitles_are_kept():
    write("a.mov", SHORT, tags={"timecode": "01:00:00:00"})
    Path("a.srt").write_text("1\n00:00:00,100 --> 00:00:00,600\nLift-off\n")
    with av.open("a.mov") as video, av.open("a.srt") as words, av.open("a.mkv", "w") as output:
        streams = {each: output.add_stream_from_template(each.streams[0]) for each in (video, words)}
        for source, stream in streams.items():
            for packet in filter(lambda each: each.size, source.demux(source.streams[0])):
                packet.stream = stream
                output.mux(packet)
    assert mark("a.mov", "b.mov").err == mark("a.mkv", "b.mkv").err == ""
    with av.open("b.mov") as copy:
        assert copy.streams.data[0].metadata["timecode"].startswith("01:00:00:0")
    assert b"Lift-off" in Path("b.mkv").read_bytes()
    assert "does not keep the subtitle track 2" in mark("a.mkv", "c.mp4").err


def test_tags_that_are_not_utf_8_are_kept():
    prompt = {
        "1": {"class_type": "CLIPTextEncode", "inputs": {"text": "a caf#", "clip": ["0", 0]}},
        "2": {"class_type": "SaveVideo", "inputs": {"video": ["1", 0], "filename_prefix": "a"}},
    }
    path = write(Path("a.mp4"), SHORT, tags={"title": "The caf#", "prompt": json.dumps(prompt)})
    path.write_bytes(path.read_bytes().replace(b" caf#", b" caf\xe9"))
    assert mark("a.mp4", "b.mp4").code == 0
    assert b"The caf\xe9" in Path("b.mp4").read_bytes()
    assert grow("record", "list", "--json").rows[0]["prompt"].startswith("a caf")


def animation(path, frames=SHORT, **options):
    first, *rest = map(Image.fromarray, frames)
    first.save(
        path, save_all=True, append_images=rest, duration=[50, 120, 80, 80, 200, 60], loop=3, **options
    )


def played(path):
    with Image.open(path) as image:
        frames = [
            (np.array(each.convert("RGBA")), each.info["duration"]) for each in ImageSequence.Iterator(image)
        ]
        return np.stack([each for each, _ in frames]), [each for _, each in frames], image.info.get("loop")


@pytest.mark.parametrize(
    ("name", "options"), [("a.webp", {}), ("a.webp", {"lossless": True}), ("a.gif", {"disposal": 2})]
)
@pytest.mark.parametrize("transparent", [False, True])
def test_an_animation_keeps_its_timing_and_transparency(name, options, transparent):
    alpha = np.full((*SHORT.shape[:3], 1), 255, np.uint8)
    for index, plane in enumerate(alpha if transparent else ()):
        plane[:40, 20 * index :][:, :50] = 0
    animation(name, np.concatenate([SHORT, alpha], 3), **options)
    copy = f"marked-{name}"
    assert mark(name, copy).code == 0
    (before, *timing), (after, *kept) = played(name), played(copy)
    assert kept == timing
    assert np.array_equal(after[..., 3], before[..., 3])
    assert (after.astype(float) - before)[before[..., 3] > 0].std() < 3
    assert read(copy)["matches"][0]["work"]["name"] == copy


def test_what_is_not_kept_is_named():
    prompt = {
        "1": {"class_type": "GROWKey", "inputs": {"message": "Grace Hopper"}},
        "2": {"class_type": "CLIPTextEncode", "inputs": {"text": "a launch", "clip": ["0", 0]}},
        "3": {"class_type": "SaveVideo", "inputs": {"video": ["2", 0], "filename_prefix": "a"}},
    }
    wrapped = json.dumps({"prompt": json.dumps(prompt)})
    write(
        "a.mov",
        SHORT,
        "qtrle",
        "rgb24",
        tags={"title": "Launch", "prompt": json.dumps(prompt), "comment": wrapped},
    )
    result = mark("a.mov", "b.mp4")
    for words in ("this file is H.264", "stored as rgb24", "does not keep recipients, other messages"):
        assert words in result.err
    assert b"Grace" not in Path("b.mp4").read_bytes()
    with av.open("b.mp4") as container:
        assert container.metadata["title"] == "Launch"
    assert np.abs(error("a.mov", "b.mp4").mean((0, 1, 2))).max() < 2
    assert grow("record", "list", "--json").rows[0]["prompt"] == "a launch"


def cut(name, **settings):
    data = write(Path(name), pan(), **settings).read_bytes()
    Path(name).write_bytes(data[: len(data) * 2 // 3])


def garbled(name):
    data = bytearray(write(Path(name), pan()).read_bytes())
    data[2500:3500] = bytes(range(250)) * 4
    Path(name).write_bytes(data)


def cut_animation(name):
    animation(name)
    Path(name).write_bytes(Path(name).read_bytes()[:-9000])


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("cut.mp4", cut),
        ("cut.webm", lambda name: cut(name, codec="libvpx-vp9")),
        ("garbled.mp4", garbled),
        ("empty.mp4", lambda name: Path(name).touch()),
        ("cut.gif", cut_animation),
    ],
)
def test_a_damaged_file_gets_a_clear_error(name, make):
    make(name)
    for result in (grow("read", name), mark(name, f"marked-{name}")):
        assert result.code == 2
        assert f"{name} is cut short or damaged" in result.err
    assert sorted(each.name for each in Path().iterdir()) == sorted([name, "keys"])


def test_a_playlist_reaches_no_other_file_or_address():
    write("a.mp4", SHORT)
    assert mark("a.mp4", "marked.mp4").code == 0
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        for text in (
            "ffconcat version 1.0\nfile marked.mp4\n",
            hls.format("marked.mp4"),
            hls.format(f"http://127.0.0.1:{server.getsockname()[1]}/a.mp4"),
        ):
            for name in ("list.mp4", "list.m3u8"):
                Path(name).write_text(text)
                assert grow("read", name).code == mark(name, "b.mp4").code == 2
        with pytest.raises(BlockingIOError):
            server.accept()


SEE_THROUGH = np.concatenate([SHORT, SHORT[..., :1]], 3)


@pytest.mark.parametrize(
    ("frames", "settings", "target", "options", "cause"),
    [
        (SHORT, {"sound": "aac"}, "b.webm", (), "The sound of a.mov (aac) cannot go"),
        (SHORT, {}, "b.png", (), "is a clip: end the copy's name with"),
        (SHORT, {}, "a.mov", ("--force",), "is the original"),
        (SHORT, {}, "b.mp4", ("--strength", "0.1"), "too faint for this clip"),
        (SHORT[:, :120], {}, "b.mp4", (), "the clip is too small"),
        (SHORT[:, :-1], {"codec": "qtrle", "format": "rgb24"}, "b.mp4", (), "needs even sizes"),
        (SEE_THROUGH, {"codec": "qtrle", "format": "argb"}, "b.mov", (), "has transparency"),
        (0 * SHORT, {}, "b.mp4", (), "too little room"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(frames, settings, target, options, cause):
    before = write(Path("a.mov"), frames, **settings).read_bytes()
    result = mark("a.mov", target, *options)
    assert result.code == 2
    assert cause in result.err
    assert sorted(each.name for each in Path().iterdir()) == ["a.mov", "keys"]
    assert Path("a.mov").read_bytes() == before
    assert grow("record", "list").out == ""


def test_a_folder_of_clips_resumes_and_replaces_nothing():
    Path("in").mkdir()
    write("in/a.mp4", SHORT)
    animation("in/b.webp")
    assert "2 marked" in mark("in", "out").err
    assert "2 already done" in mark("in", "out").err
    assert [row["message"] for row in grow("read", "out", "--json").rows] == ["@ada", "@ada"]
    assert "2 outdated" in mark("in", "out", message="@bob").err
    write("in/a.mp4", other()[:6])
    assert "a.mp4 has changed" in mark("in", "out").err
    assert "1 marked, 1 already done" in mark("in", "out", "--replace-outdated").err
    assert error("in/a.mp4", "out/a.mp4").std() < 4


def test_a_clients_clip_holds_only_credit():
    Path("in").mkdir()
    KeyStore("keys").load("default").set_credit(Credit("Zoë", "© Zoë"))
    private = {"prompt": '{"1": "hush"}', "title": "hush", "location": "+48.8584+002.2945/"}
    write("in/a.mp4", SHORT, tags={**private, "copyright": "© Ada"})
    animation("in/b.webp", exif=new_metadata("WEBP", {"prompt": {"1": "hush"}}).exif)
    animation("in/c.gif", comment="hush")
    exiftool("-overwrite_original", "-XMP:Rights=© Ada", "-XMP:Title=hush", "in/b.webp", "in/c.gif")
    assert grow("mark", "in", "-o", "out", "--recipient", "Ann").code == 0
    copies = sorted(Path("out/Ann").iterdir())
    assert not any(text in path.read_bytes() for path in copies for text in (b"hush", b"48.8584"))
    video, *animations = tags(*copies)
    assert (video["QuickTime:Artist"], video["QuickTime:Copyright"]) == ("Zoë", "© Ada")
    assert [(each["XMP:Creator"], each["XMP:Rights"]) for each in animations] == [("Zoë", "© Ada")] * 2
    assert [row["recipient"] for row in grow("read", "out", "--json").rows] == ["Ann"] * 3
    assert mark("in/c.gif", "own.gif").code == 0
    assert [tags("own.gif")[0][name] for name in ("XMP:Title", "File:Comment")] == ["hush"] * 2


def test_a_clip_that_another_key_marked_is_refused():
    KeyStore("keys").add("other", bytes(32))
    mark(write("a.mp4", SHORT), "b.mp4", "--key", "other", message="Acme")
    assert "of the key 'other', “Acme”" in mark("b.mp4", "c.mp4").err


@pytest.mark.parametrize("count", [2, 6])
def test_an_animated_png_is_read_past_its_first_frame(count):
    frames = other()[:count].copy()
    Image.fromarray(SHORT[0]).save("still.png")
    mark("still.png", "marked.png")
    frames[1] = Image.open("marked.png")
    first, *rest = map(Image.fromarray, frames)
    first.save("a.png", save_all=True, append_images=rest, duration=100, compress_level=1)
    assert read("a.png")["message"] == "@ada"


def test_an_animated_png_is_marked_as_a_webp():
    animation("a.png", compress_level=1)
    assert mark("a.png", "out").code == 0
    assert played("out/a.png.webp")[1:] == played("a.png")[1:] and read("out")["message"] == "@ada"


def test_a_sound_avi_is_not_called_damaged():
    write("a.avi", SHORT, "mpeg4")
    for result in (grow("read", "."), mark("a.avi", "b.mp4")):
        assert result.code == 2 and "a.avi is an AVI file" in result.err and "damaged" not in result.err


def test_a_clip_is_one_entry_that_an_export_keeps_and_a_deletion_removes():
    write("a.mp4", pan())
    mark("a.mp4", "b.mp4")
    (entry,) = grow("record", "list", "--json").rows
    assert (entry["name"], entry["duration"]) == ("b.mp4", len(pan()) / RATE)
    assert "(from 0:00.0 to 0:02.0, p = " in grow("read", "b.mp4").out
    grow("key", "export", "default", "-o", "backup.txt")
    grow("record", "delete", entry["id"])
    assert list(KeyStore("keys").load("default").record.entries()) == []
    assert read("b.mp4")["matches"][0]["work"] is None
    grow("key", "import", "backup.txt")
    assert grow("record", "list", "--json").rows == [entry]
    write("late.mp4", [each.to_ndarray(format="rgb24") for each in decoded("b.mp4")[5:]])
    (match,) = read("late.mp4")["matches"]
    assert match["work"]["clip"] == entry["id"]
    assert grow("evidence", "late.mp4", "-o", "page.html").code == 0
    page = re.sub("</?bdi>", "", Path("page.html").read_text("utf-8"))
    assert f"The recorded clip at 0:0{match['work']['moment']:.1f}" in page
    assert f"The copy, at 0:0{match['time']:.1f}." in page


def test_without_pyav_a_video_names_the_extra(monkeypatch):
    write("a.mp4", SHORT)
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delitem(sys.modules, "grow_core.media.video", raising=False)
    assert "pip install av" in grow("read", "a.mp4").err
