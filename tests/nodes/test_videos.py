"""GROW Mark Video and GROW Extract Video, between the host's own video nodes."""

import json
from pathlib import Path

import av
import pytest
import torch

from grow_core import Frames, KeyStore, open_clip, read_clip
from tests.core.clips.footage import RATE, decoded, pan, sound_of, write

SHORT = pan()[:6]
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:comfy_api")  # the host's use of PyAV


@pytest.fixture
def key(host, keys):
    return host.call("GROWKey", message="@ada")


@pytest.fixture
def ours(keys):

    return KeyStore(keys.root).load("default")


def saved(host, video):
    """Through Save Video."""
    node = host.nodes.NODE_CLASS_MAPPINGS["SaveVideo"].PREPARE_CLASS_CLONE({"hidden_inputs": {}})
    (entry,) = node.execute(video, "clip", "auto", "auto").ui.as_dict()["images"]
    return host.base / "output" / entry["filename"]


def images():
    return torch.from_numpy(SHORT.copy()) / 255


def test_a_loaded_file_is_saved_with_its_sound_tags_and_mark(host, key, ours):
    source = write(host.base / "input" / "a.mp4", SHORT, sound="aac", colorspace=1, rotation=90)
    result = host.execute("GROWMarkVideo", key=key, video=host.call("LoadVideo", file="a.mp4"))
    video, frames = result.args
    assert result.ui["grow_status"][0]["level"] == "ok"
    assert "Get Video Components" in frames.message
    path = saved(host, video)
    assert sound_of(path) == sound_of(source)
    facts = [
        [(each.time, each.colorspace, each.rotation) for each in decoded(file)] for file in (path, source)
    ]
    assert facts[0] == facts[1]
    with open_clip(path) as clip:
        (match,) = read_clip(clip, ours).matches
    assert (match.message, match.work.title) == ("@ada", "a 288×384 clip")
    found, message, _, report = host.call("GROWExtractVideo", key=key, video=video)
    assert (found, message, json.loads(report)["matches"][0]["times"]) == (True, "@ada", [[0, 0.75]])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mkv", {"sound": "aac"}),
        ("a.webm", {"codec": "libvpx"}),
        ("a.avi", {"codec": "mpeg4", "bit_rate": 10**7}),
    ],
)
def test_other_kinds_of_file_are_saved_with_every_frame(host, key, ours, name, settings):
    write(host.base / "input" / name, SHORT, **settings)
    video, _ = host.call("GROWMarkVideo", key=key, video=host.call("LoadVideo", file=name))
    with open_clip(saved(host, video)) as clip:
        assert (len(clip), read_clip(clip, ours).message) == (len(SHORT), "@ada")


def test_frames_of_odd_sizes_can_be_saved(host, key, ours):
    video, frames = host.call("GROWMarkVideo", key=key, frames=images()[:, :-1, :-3], frame_rate=RATE)
    with open_clip(saved(host, video)) as clip:
        assert (frames.shape[1:3], clip.size, read_clip(clip, ours).message) == (
            (287, 381),
            (286, 380),
            "@ada",
        )


def test_a_created_video_keeps_its_sound_and_rate(host, key, ours):
    audio = {"waveform": torch.linspace(0, 999, 36000).sin()[None, None], "sample_rate": 48000}
    created = host.call("CreateVideo", images=images(), fps=RATE, audio=audio)
    video, _ = host.call("GROWMarkVideo", key=key, video=created)
    path = saved(host, video)
    assert sound_of(path) == sound_of(saved(host, created))
    with open_clip(path) as clip:
        reading = read_clip(clip, ours)
    assert (reading.message, reading.duration, bool(reading.matches[0].work)) == ("@ada", 0.75, True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_frames_come_back_as_frames_with_their_alpha(host, key, ours, dtype):
    alpha = torch.ones(*SHORT.shape[:3], 1)
    alpha[:, :30] = 0
    given = torch.cat([images(), alpha], 3).to(dtype)
    before = given.clone()
    video, frames = host.call("GROWMarkVideo", key=key, frames=given, frame_rate=RATE)
    assert torch.equal(given, before)
    assert (frames.shape, frames.dtype, video.get_frame_rate()) == (given.shape, torch.float32, RATE)
    assert torch.equal(frames[..., 3:], alpha)
    truncated = (255 * frames).byte().movedim(3, 1)  # as the host's save nodes do
    assert read_clip(Frames(truncated, RATE), ours).message == "@ada"
    assert host.call("GROWExtractVideo", key=key, frames=frames)[:2] == (True, "@ada")
    assert host.call("GROWExtractVideo", key=key, frames=given[:2])[:2] == (False, "")


def test_strength_zero_warns_and_a_refusal_keeps_the_frames(host, key, ours, refused):
    result = host.execute("GROWMarkVideo", key=key, frames=images(), strength=0)
    assert torch.equal(result.args[1], images())
    assert result.ui["grow_status"][0]["level"] == "warning"
    with refused("either 'video' or 'frames'"):
        host.call("GROWMarkVideo", key=key)
    with refused("too small.*kept as") as error:
        host.call("GROWMarkVideo", key=key, frames=images()[:, :101, :301])
    with av.open(Path(str(error.value).split("kept as ")[1][:-1])) as kept:
        assert kept.streams.video[0].frames == len(SHORT)
    assert len(ours.ledger.words()) == 0
