"""Animations, through Pillow: as a clip, and written again as WebP or GIF with a change to each frame."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import IO

import numpy as np
import torch
from PIL import GifImagePlugin, Image, ImageOps
from torch import Tensor

from ..errors import GrowError
from ..keys.key import Key
from ..signal.clip import on_black
from ..signal.frame import check_picture
from ..signal.pixels import to_pixels
from .blocks import GIF_XMP, webp_tags
from .decoding import CODEC_ERRORS, FileClip, decode_picture, formats, quiet_pillow
from .disclosure import metadata_for
from .embedded import texts_in
from .encoding import check_encodable
from .metadata import Metadata, fit_metadata, save_options
from .palette import to_palette
from .png import without_long_text

_MAX_PIXELS = 4_000_000_000  # of all frames: a small file can ask for any number
_UNTIMED = 100  # milliseconds for which browsers show a frame that has no duration
_QUALITY = 92
_CLEAR = 255  # a GIF's transparent index

type Paint = Callable[[Tensor, float], Tensor]  # from a frame's (4, H, W) bytes and its time, the marked ones


class Animation(FileClip):
    def __init__(self, file: IO[bytes], path: Path) -> None:
        file.seek(0)
        self.file, self.path, self.first = file, path, decode_picture(file, path)
        check_picture(self.first.pixels)
        with self._decoding():
            self.image = Image.open(without_long_text(file, path), formats=formats())
            count = getattr(self.image, "n_frames", 1)
            for index, (right, bottom) in enumerate(_gif_corners(file) if self.image.format == "GIF" else ()):
                if right > self.image.width or bottom > self.image.height:  # Pillow would make room for it
                    raise GrowError(f"{path} is damaged: frame {index + 1} lies outside the picture.")
            if count * self.image.width * self.image.height > _MAX_PIXELS:
                raise GrowError(f"{path} is over the limit of 4 billion pixels in all. Save it as a video.")
            self.loop = self.image.info.get("loop", 0 if self.image.format == "AVIF" else None)
            self.lossy = self.image.format == "AVIF" or (self.image.format == "WEBP" and _is_lossy(file))
            self.durations = [self._loaded(index).info.get("duration", 0) for index in range(count)]
        self.times = np.cumsum([0, *(each or _UNTIMED for each in self.durations)]) / 1000
        self.entries, self.size = [0], (self.first.pixels.shape[1], self.first.pixels.shape[2])

    def close(self) -> None:
        """It holds nothing but its caller's file."""

    def picture(self, index: int) -> Tensor:
        return on_black(self.rgba(index)) if self._loaded(index).has_transparency_data else self._rgb(index)

    def rgba(self, index: int) -> Tensor:
        """(4, H, W) bytes."""
        return torch.from_numpy(np.array(self._upright(index).convert("RGBA"))).permute(2, 0, 1)

    def _rgb(self, index: int) -> Tensor:
        return to_pixels(self._upright(index))

    def _upright(self, index: int) -> Image.Image:
        image = self._loaded(index)
        return image if self.first.metadata.orientation == 1 else ImageOps.exif_transpose(image)

    def _loaded(self, index: int) -> Image.Image:
        with self._decoding():
            self.image.seek(index)
            self.image.load()
        return self.image

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            with quiet_pillow():
                yield
        except (*CODEC_ERRORS, Image.DecompressionBombError) as error:
            raise GrowError(f"{self.path} is cut short or damaged. Copy or download it again.") from error


class AnimationCopy:
    """`kind` is Pillow's name for the new file's format."""

    def __init__(self, animation: Animation, kind: str) -> None:
        self._animation, self._kind = animation, kind
        metadata = animation.first.metadata
        if kind == "GIF" and metadata.format != "GIF":
            raise GrowError(f"A GIF has too few colours for {animation.path}. End the name with .webp.")
        if metadata.orientation != 1:
            raise GrowError(
                f"{animation.path} has a rotation tag, which players treat differently. Export it without."
            )
        check_encodable(replace(animation.first, animated=False), kind)
        self.texts = texts_in(metadata)

    def write(self, file: IO[bytes], paint: Paint, key: Key, message: str, recipient: bool) -> list[str]:
        """Returns notes on what the file does not keep."""
        animation = self._animation
        metadata = metadata_for(animation.first.metadata, key, message, recipient)
        metadata, lost = fit_metadata(metadata, self._kind, False)
        lost += ["more than 8 bits a channel"] * (animation.first.storage.bits > 8)

        def marked(index: int) -> Image.Image:
            frame = paint(animation.rgba(index), float(animation.times[index]))
            return Image.fromarray(frame.permute(1, 2, 0).contiguous().numpy())

        (self._gif if self._kind == "GIF" else self._webp)(file, marked, metadata)
        return [f"The new file does not keep {name}." for name in lost]

    def _webp(self, file: IO[bytes], marked: Callable[[int], Image.Image], metadata: Metadata) -> None:
        animation = self._animation
        marked(0).save(
            file,
            "WEBP",
            save_all=True,
            append_images=[_Later(marked, len(animation))],
            duration=[round(1000 * (stop - start)) for start, stop in pairwise(animation.times)],
            loop=self._plays(),
            **({"quality": _QUALITY, "method": 2} if animation.lossy else {"lossless": True, "quality": 30}),
            **save_options(metadata),
        )

    def _plays(self) -> int:
        """A GIF counts its repeats, and a WebP its plays. For both, 0 is for ever."""
        loop = self._animation.loop
        return 1 if loop is None else loop + (loop > 0 and self._animation.first.metadata.format == "GIF")

    def _gif(self, file: IO[bytes], marked: Callable[[int], Image.Image], metadata: Metadata) -> None:
        """Frame by frame: Pillow's own `save` would hold them all."""
        animation = self._animation
        for index, duration in enumerate(animation.durations):
            frame = _indexed(marked(index), animation.rgba(index))
            if not index:
                comment = b"".join(block.data or b"" for block in metadata.blocks)
                info = {"duration": duration, "loop": animation.loop, "comment": comment, "transparency": 0}
                file.writelines(GifImagePlugin.getheader(frame.copy(), info=info)[0])
                file.write(metadata.xmp and metadata.xmp.join(GIF_XMP))
            clear = {"transparency": frame.info["transparency"]} if frame.info else {}
            file.writelines(
                GifImagePlugin.getdata(
                    frame, duration=duration, disposal=2, include_color_table=True, **clear
                )
            )
        file.write(b";")


class _Later(Image.Image):
    """The frames after the first, each made when Pillow seeks it, since it would hold a list of them."""

    def __init__(self, frame: Callable[[int], Image.Image], count: int) -> None:
        super().__init__()
        self._frame, self.n_frames = frame, count - 1

    def seek(self, frame: int) -> None:
        vars(self).update(vars(self._frame(frame + 1)))


def _gif_corners(file: IO[bytes]) -> Iterator[tuple[int, int]]:
    """Where each frame ends, to the right and below."""

    def skip_colours(flags: int) -> None:
        file.read((flags >> 7) * 6 << (flags & 7))

    file.seek(10)
    skip_colours(file.read(3)[0])
    while (kind := file.read(1)) not in b";":
        if kind == b",":
            left, top, width, height, flags = struct.unpack("<4HB", file.read(9))
            yield left + width, top + height
            skip_colours(flags)
        if kind in b",!":
            file.read(1)
            while file.read(int.from_bytes(file.read(1))):
                pass


def _is_lossy(file: IO[bytes]) -> bool:
    """By a WebP's first frame. Its own chunks follow a header of 16 bytes."""
    for tag in webp_tags(file):
        if tag == b"ANMF":
            return file.read(20)[16:] != b"VP8L"
    return False


def _indexed(marked: Image.Image, original: Tensor) -> Image.Image:
    """In the original's own colours where they leave room, so that the palette does not shimmer."""
    colours = Image.fromarray(original.permute(1, 2, 0).contiguous().numpy()).getcolors()
    image = colours and to_palette(marked, np.array([colour for _, colour in colours], np.uint8))
    hidden = np.asarray(marked)[..., 3] == 0
    clear = int(np.asarray(image).flat[hidden.argmax()]) if image else _CLEAR
    image = image or marked.convert("RGB").quantize(_CLEAR, Image.Quantize.MEDIANCUT)
    image.putpalette(bytes(image.getpalette() or ()).ljust(768, b"\0"))
    image.info = {}
    if hidden.any():
        image.paste(clear, mask=Image.fromarray(hidden))
        image.info = {"transparency": clear}
    return image
