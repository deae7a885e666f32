"""Clips to measure on, made from pictures or cut from files, and what reposting does to them."""

import io
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import av
import numpy as np
from PIL import Image, ImageFilter, ImageOps

from grow_core import open_clip, open_picture
from grow_core.media.clips import decode_clip, is_clip
from grow_core.signal.pixels import to_image

RATE = 24
SIZES = {"480p": (832, 480), "720p": (1280, 720)}
MOTIONS = ("pan", "zoom", "handheld")
_ROOM = 1.3  # times the frame, to which a picture is enlarged
_CODECS = {
    "h264": ("libx264", "mp4", {}),
    "vp9": ("libvpx-vp9", "webm", {"cpu-used": "5"}),
    "av1": ("libsvtav1", "mp4", {"preset": "10"}),
}

type Footage = list[Image.Image]


def footage(source: Path, size: str, motion: str, count: int = 3 * RATE) -> Footage:
    """A clip's own frames, fitted to the size, or a camera's move over a picture."""
    if not is_clip(source):
        return list(filmed(source, size, motion, count))
    with open_clip(source) as clip:
        frames = (to_image(clip.picture(index)) for index in range(min(count, len(clip))))
        return [ImageOps.fit(frame, SIZES[size], Image.Resampling.LANCZOS) for frame in frames]


def filmed(picture: Path, size: str, motion: str, count: int) -> Iterator[Image.Image]:
    """A pan crosses a quarter of the frame in three seconds, and then turns back."""
    width, height = SIZES[size]
    image = ImageOps.fit(
        to_image(open_picture(picture).pixels), (round(_ROOM * width), round(_ROOM * height))
    )
    for index in range(count):
        time = index / RATE
        sweep = 1 - abs(time / 3 % 2 - 1)
        zoom, x, y = {
            "pan": (1, 0.1 + 0.83 * sweep, 0.5),
            "zoom": (1.25 - 0.25 * sweep, 0.5, 0.5),
            "handheld": (1, 0.5 + 0.1 * math.sin(2.1 * time), 0.5 + 0.1 * math.sin(3.3 * time + 1)),
            "still": (1, 0.5, 0.5),
        }[motion]
        left, top = x * (image.width - zoom * width), y * (image.height - zoom * height)
        box = left, top, left + zoom * width, top + zoom * height
        yield image.resize((width, height), Image.Resampling.BICUBIC, box)


def write(
    file: IO[bytes] | str, frames: Iterable[Image.Image], codec: str, crf: int, rate: int = RATE
) -> None:
    encoder, container, options = _CODECS[codec]
    with av.open(file, "w", container) as output:
        stream: Any = output.add_stream(encoder, rate, {"crf": str(crf), **options})
        stream.codec_context.thread_type = "AUTO"
        for index, frame in enumerate(frames):
            if not index:
                stream.codec_context.width, stream.codec_context.height = frame.size
            output.mux(stream.encode(av.VideoFrame.from_image(frame)))
        output.mux(stream.encode(None))


def frames_in(file: IO[bytes]) -> Footage:
    with decode_clip(file, Path("clip")) as clip:
        return [to_image(clip.picture(index)) for index in range(len(clip))]


def _sized(size: Callable[[int, int], tuple[float, float]]) -> Callable[[Image.Image], Image.Image]:
    return lambda frame: frame.resize(
        [2 * round(side / 2) for side in size(*frame.size)], Image.Resampling.BICUBIC
    )


def _cropped(frame: Image.Image) -> Image.Image:
    """To 75% of each side, off the mark's grid."""
    left, top = frame.width // 8 + 3, frame.height // 8 - 5
    return frame.crop((left, top, left + frame.width * 3 // 4, top + frame.height * 3 // 4))


def _phone(frame: Image.Image) -> Image.Image:
    return ImageOps.fit(frame, (540, 960))


def _letterboxed(frame: Image.Image) -> Image.Image:
    """Upright, on a blurred enlargement of itself, as phone apps do it."""
    page = (
        ImageOps.fit(frame, (45, 80))
        .filter(ImageFilter.GaussianBlur(2))
        .resize((720, 1280), Image.Resampling.BILINEAR)
    )
    inset = ImageOps.contain(frame, page.size)
    page.paste(inset, (0, (page.height - inset.height) // 2))
    return page


@dataclass(frozen=True)
class Repost:
    codec: str = "h264"
    crf: int = 23  # or a WebP's quality
    each: Callable[[Image.Image], Image.Image] = lambda frame: frame
    kept: slice | None = None
    rate: int = RATE
    after: "Repost | None" = None
    target: float | None = 95  # percent of clips that must read

    def __call__(self, frames: Footage) -> io.BytesIO:
        frames = frames_in(self.after(frames)) if self.after else frames
        file, edited = io.BytesIO(), map(self.each, frames[self.kept or slice(None)])
        if self.codec == "webp":
            next(edited).save(
                file, "WEBP", save_all=True, append_images=edited, duration=42, quality=self.crf
            )
        else:
            write(file, edited, self.codec, self.crf, self.rate)
        return file


REPOSTS = {
    "H.264, CRF 23": Repost(),
    "H.264, CRF 28": Repost(crf=28),
    "H.264, CRF 32": Repost(crf=32),
    "VP9, CRF 40": Repost("vp9", 40),
    "AV1, CRF 42": Repost("av1", 42),
    "half size": Repost(each=_sized(lambda width, height: (width / 2, height / 2))),
    "75% crop": Repost(each=_cropped),
    "mirror": Repost(each=ImageOps.mirror),
    "half the frame rate": Repost(kept=np.s_[1::2], rate=RATE // 2),
    "one second": Repost(kept=np.s_[31 : 31 + RATE]),
    "animated WebP, quality 80": Repost("webp", 80),
    "cropped to 9:16": Repost(each=_phone, target=None),
    "letterboxed to 9:16": Repost(each=_letterboxed, target=None),
    "one second of the CRF 28 copy": Repost(kept=np.s_[31 : 31 + RATE], after=Repost(crf=28), target=None),
}
