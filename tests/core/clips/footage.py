"""Small clips that the tests make for themselves."""

from fractions import Fraction
from functools import cache

import av
import numpy as np
import torch

from grow_core import Key, make_mark, mark_frames
from harness.pictures import astronaut, rocket

RATE, WIDTH, HEIGHT = 8, 384, 288
SECRET = bytes(range(32))


def new_key():
    return Key("test", SECRET)


@cache
def pan(count=16, picture=rocket, width=WIDTH, height=HEIGHT, speed=3):
    """(N, H, W, 3) bytes."""
    wide = np.asarray(picture(width + speed * count, height))
    return np.stack([wide[:, speed * index :][:, :width] for index in range(count)])


def other(count=16):
    return pan(count, astronaut)


def tensor(frames):
    return torch.from_numpy(np.array(frames)).movedim(3, 1)


def marked(frames, key, message="@ada"):
    return mark_frames(tensor(frames), make_mark(key, message), RATE)[0].movedim(1, 3).numpy()


def write(path, frames, codec="libx264", format="yuv420p", sound=None, stamps=None, tags=(), **settings):
    """`stamps` are in milliseconds. `settings` are the encoder's, and `rotation` and `crf`."""
    options = {"movflags": "use_metadata_tags+faststart"} if str(path).endswith((".mp4", ".mov")) else {}
    with av.open(str(path), "w", options=options) as output:
        output.metadata.update(tags)
        quality = {"crf": str(settings.pop("crf", 20))} if codec.startswith("lib") else {}
        stream = output.add_stream(codec, RATE, quality | ({"cpu-used": "8"} if "vpx" in codec else {}))
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames[0].shape[:2], format
        stream.time_base = encoder.time_base = Fraction(1, 1000)
        if rotation := settings.pop("rotation", 0):
            stream.set_display_rotation(rotation)
        for name, value in settings.items():
            setattr(encoder, name, value)
        audio = sound and output.add_stream(sound, 48000, layout="mono")
        for index, pixels in enumerate(frames):
            kind = "rgba" if pixels.shape[2] == 4 else "rgb24"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), kind)
            frame = frame.reformat(format=format, dst_color_range=settings.get("color_range", 1))
            frame.pts, frame.time_base = stamps[index] if stamps else 1000 * index // RATE, Fraction(1, 1000)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
        if audio:
            tone = np.sin(np.arange(48000 * len(frames) // RATE, dtype=np.float32) / 20)[None] / 4
            frame = av.AudioFrame.from_ndarray(tone, "flt", "mono")
            frame.sample_rate, frame.pts = 48000, 0
            output.mux([*audio.encode(frame), *audio.encode(None)])
    return path


def decoded(path):
    """The stored frames."""
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def sound_of(path):
    with av.open(str(path)) as container:
        return [(each.pts * each.time_base, bytes(each)) for each in container.demux(audio=0) if each.size]
