"""The mark on a clip: how it looks over time, and what reading makes of reposts and edits."""

from math import fsum

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.decoy import Decoy
from grow_core import (
    Frames,
    GrowError,
    Key,
    KeyStore,
    Origin,
    make_mark,
    mark_frames,
    mark_picture,
    open_clip,
    read_clip,
    read_picture,
)
from grow_core.detect import attempts
from harness.pictures import astronaut
from tests.core.clips.footage import RATE, SECRET, marked, new_key, other, pan, tensor, write


@pytest.fixture(scope="module")
def key():
    return new_key()


@pytest.fixture(scope="module")
def clip(key):
    return marked(pan(), key)


def read(frames, key, **options):
    return read_clip(Frames(tensor(frames), RATE), key, **options)


def test_every_frame_reads_by_itself_at_one_shift(clip, key):
    assert {read_picture(frame, key).message for frame in tensor(clip)[::3]} == {"@ada"}
    assert len({(entry.shift_x, entry.shift_y) for entry in key.record.entries()}) == 1


def test_frames_add_up_where_none_reads_alone(clip, key):
    noisy = (clip + np.random.default_rng(0).normal(0, 60, clip.shape)).clip(0, 255).astype(np.uint8)
    assert not any(read_picture(frame, key).found for frame in tensor(noisy)[::8])
    assert read(noisy, key).message == "@ada"


def test_the_change_is_steady(clip, key):
    """Marked one by one, frames differ in their change by more than the change itself."""
    change = (clip.astype(float) - pan())[..., 1]
    assert np.diff(change, axis=0).std() < 0.6 * change.std()
    still = marked(pan()[:1].repeat(6, 0), new_key())
    assert np.abs(np.diff(still.astype(int), axis=0)).mean() < 0.02


def test_black_frames_fades_and_cuts_are_marked_around():
    fade = (pan()[:4] * np.linspace(0.1, 0.8, 4)[:, None, None, None]).astype(np.uint8)
    frames, key = np.concatenate([0 * pan(), fade, pan()[4:10], other()[:6]]), new_key()
    out, result = mark_frames(tensor(frames), make_mark(key, "@ada"), RATE)
    assert not out[:16].any()
    assert "The mark reads from 0:0" in result.notes[0]
    assert [read_picture(out[index], key).message for index in (20, 31)] == ["@ada", "@ada"]
    ((start, stop),) = read_clip(Frames(out, RATE), key).matches[0].times
    assert (2 <= start <= 2.4, stop) == (True, 4)


def test_excerpts_are_found_in_a_longer_edit_with_their_times(clip, tmp_path):
    key = new_key()
    first, second = marked(pan(), key), marked(pan(), key, "@bob")
    frames = np.concatenate([other(), other()[:3], first[2:14], other(), second[5:], other(), other()])
    with open_clip(write(tmp_path / "edit.mp4", frames, crf=26)) as edit:
        reading = read_clip(edit, key)
    assert reading.verdict == "marked, several messages"
    times = {match.message: match.times for match in reading.matches}
    assert times == {"@ada": ((19 / RATE, 31 / RATE),), "@bob": ((47 / RATE, 58 / RATE),)}
    assert len({match.work.clip for match in reading.matches}) == 2


def letterboxed(frame):
    page = Image.new("RGB", (320, 568))
    page.paste(frame.resize((320, 240)), (0, 164))
    return page


@pytest.mark.parametrize(
    "edit", [letterboxed, lambda frame: frame.crop((111, 0, 273, 288)).resize((360, 640))]
)
def test_a_repost_for_phones_reads_and_is_named(clip, key, edit, tmp_path):
    frames = [np.asarray(edit(Image.fromarray(frame))) for frame in clip[3:]]
    with open_clip(write(tmp_path / "a.mp4", frames, crf=24)) as repost:
        (match,) = read_clip(repost, key).matches
    assert (match.message, match.times) == ("@ada", ((0, 13 / RATE),))
    assert match.work.clip


def test_a_mark_copied_onto_another_clip_is_not_named(clip, key):
    forged = (other() + 2 * (clip.astype(int) - pan())).clip(0, 255).astype(np.uint8)
    reading = read(forged, key)
    assert (reading.message, reading.matches[0].work) == ("@ada", None)
    assert "no record of marking" in reading.caution


def test_only_the_stretch_that_matches_the_record_is_claimed(clip, key):
    forged = (other() + 2 * (clip.astype(int) - pan())).clip(0, 255).astype(np.uint8)
    reading = read(np.concatenate([forged, clip[:12], forged[:12]]), key)
    assert [(bool(match.work), match.times) for match in reading.matches] == [
        (True, ((2, 3.5),)),
        (False, ((0, 2), (3.5, 5))),
    ]
    assert reading.caution.startswith("Part of this has your mark, on a picture that you have no record")


def test_a_still_from_anywhere_names_the_clip():
    """A quick pan, with a cut to a shot of a quarter of a second."""
    key, quick = new_key(), pan(14, astronaut, speed=24)
    frames = marked(np.concatenate([quick[:10], pan()[:2], quick[10:]]), key)
    works = [read_picture(frame[:, 8:, 20:], key).matches[0].work for frame in tensor(frames)]
    assert {work and work.clip for work in works} == {key.record.page()[0].id}
    assert max(abs(work.moment - index / RATE) for index, work in enumerate(works)) < 0.5


def test_the_times_cover_a_slow_zoom(clip, key, tmp_path):
    def zoomed(index, frame):
        share = 1.008**-index
        left, top = 100 * (1 - share), 200 * (1 - share)
        return np.asarray(
            Image.fromarray(frame).resize((384, 288), box=(left, top, left + 384 * share, top + 288 * share))
        )

    frames = [zoomed(*each) for each in enumerate(np.concatenate([clip, clip[::-1]]))]
    with open_clip(write(tmp_path / "a.mp4", np.concatenate([frames, other()]))) as repost:
        (match,) = read_clip(repost, key).matches
    assert match.work.clip and match.times == ((0, 4),)


def test_a_clip_of_another_key_is_said_to_be(clip, key):
    reading = read(clip[:8], Key("second", bytes(32)), other_keys=[key])
    assert not reading.found and [match.key for match in reading.other_matches] == ["test"]
    assert "read with the key 'test'" in reading.advice


def test_a_clip_with_no_mark_resembles_its_entry(clip, key):
    reading = read(pan()[:8], key)
    assert not reading.found and [each.work.clip for each in reading.resembles] == [key.record.page()[0].id]


def test_a_damaged_record_is_not_taken_for_an_empty_one(clip, tmp_path):
    key = KeyStore(tmp_path).add("test", SECRET)
    (key.folder / "record.sqlite").write_bytes(b"rubbish" * 999)
    for frames in (clip[:8], pan()[:2]):
        reading = read(frames, key)
        assert reading.record_damaged and "no record" not in (reading.caution or "")


def test_a_recorded_file_is_named_by_its_hash_among_clips_like_it():
    mark = make_mark(new_key(), "@ada")
    first, _ = mark_frames(tensor(pan(4)), mark, RATE, origin=Origin("a.mp4", "a" * 64))
    mark_frames(first - (first > 0).byte(), mark, RATE, origin=Origin("b.mp4", "b" * 64))
    (match,) = read_clip(Frames(first, RATE), mark.key).matches
    assert match.work is None and {work.name for work in match.candidates} == {"a.mp4", "b.mp4"}
    file = Frames(first, RATE)
    file.sha256 = "a" * 64
    assert read_clip(file, mark.key).matches[0].work.name == "a.mp4"


def test_a_long_mark_is_followed_from_few_frames(clip, key):
    fetched = set()

    class Looped(Frames):
        def picture(self, index):
            fetched.add(index)
            return tensor(clip[index % len(clip)][None])[0]

    (match,) = read_clip(
        Looped(tensor(clip[:1]).expand(60 * RATE, -1, -1, -1), RATE), key, works=False
    ).matches
    assert match.times == ((0, 60),)
    assert len(fetched) <= 32


def test_another_message_is_refused_and_the_same_is_topped_up(clip, key):
    frames = np.concatenate([other(), clip[:10]])
    with pytest.raises(GrowError, match="another message of the key 'test', “@ada”, from 0:02"):
        marked(frames, key, "@bob")
    again = marked(clip, key)
    assert (again.astype(float) - clip).std() < 0.5 * (clip.astype(float) - pan()).std()


def test_another_message_in_a_corner_is_refused(clip, key):
    frames = pan(4, astronaut, 1000, 700).copy()
    frames[:, 400:688, 600:984] = clip[:4]
    with pytest.raises(GrowError, match="another message of the key 'test', “@ada”"):
        marked(frames, key, "@bob")


def test_a_mark_that_moves_with_a_pan_is_followed():
    """So it does after a hard-pressed encoder, and in a pan over a marked picture."""
    mark = make_mark(new_key(), "@ada")
    wide = mark_picture(tensor(pan(1, width=540))[0], mark).pixels
    frames = torch.stack([wide[:, :, 9 * index :][:, :, :384] for index in range(16)])
    assert read_clip(Frames(frames, RATE), mark.key).matches[0].times == ((0, 2),)


def test_two_clips_of_one_message_keep_their_own_times():
    key = new_key()
    reading = read(np.concatenate([marked(pan(), key)[:12], marked(other(), key)]), key)
    assert sorted(match.times for match in reading.matches) == [((0, 1.5),), ((1.5, 3.5),)]


def test_frames_that_were_marked_one_by_one_still_read():
    mark = make_mark(new_key(), "@ada")
    frames = torch.stack([mark_picture(frame, mark).pixels for frame in tensor(pan()[::8])])
    assert read_clip(Frames(frames, RATE), mark.key).message == "@ada"


def test_the_shares_of_all_attempts_sum_to_at_most_one(clip, monkeypatch):
    """A decoy's pilot locks on every frame, so the search goes as far as it can."""
    shares, judge = [], attempts.judge_blend
    monkeypatch.setattr(attempts, "judge_blend", lambda *given: shares.append(given[-1]) or judge(*given))
    still = clip[:1].repeat(3 * RATE, 0)
    reading = read(np.concatenate([clip, still, clip]), Decoy(SECRET, "a"))
    assert reading.p_value > 0.01
    assert len(shares) > 14
    assert fsum(shares) <= 1
    assert "cropped to the clip alone" in reading.advice and "Not every frame was read" in reading.advice


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (torch.zeros(0, 3, 288, 384), "Frames are a"),
        (torch.full((2, 3, 288, 384), torch.nan), "Frame 1 has NaN"),
    ],
)
def test_unfit_frames_are_refused(frames, cause):
    with pytest.raises(GrowError, match=cause):
        mark_frames(frames, make_mark(new_key(), "@ada"))
