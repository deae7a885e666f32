"""How a video's picture is encoded again: as near to its original as the new file allows."""

from dataclasses import dataclass
from typing import Any

import av

from ..errors import GrowError
from .video import Video, is_planar


@dataclass(frozen=True)
class _Codec:
    label: str
    encoder: str
    containers: tuple[str, ...]
    options: dict[str, str]  # a quality at which the copy looks like its original


_MPEG, _OPEN = ("mp4", "mov", "matroska"), ("webm", "mp4", "matroska")
_CODECS = {  # the first that a container takes is its default
    "h264": _Codec("H.264", "libx264", _MPEG, {"crf": "17"}),
    "vp9": _Codec("VP9", "libvpx-vp9", _OPEN, {"crf": "18", "cpu-used": "3", "row-mt": "1"}),
    "hevc": _Codec("HEVC", "libx265", _MPEG, {"crf": "17", "x265-params": "log-level=error"}),
    "av1": _Codec("AV1", "libsvtav1", _OPEN, {"crf": "18", "preset": "8"}),
    "prores": _Codec("ProRes", "prores_ks", ("mov", "matroska"), {}),
}
_SIDE_DATA = {
    "MASTERING_DISPLAY_METADATA": "the HDR mastering data",
    "CONTENT_LIGHT_LEVEL": "the HDR mastering data",
    "DYNAMIC_HDR_PLUS": "the HDR10+ data",
    "DOVI_METADATA": "the Dolby Vision data",
    "ICC_PROFILE": "the colour profile",
    "SPHERICAL": "the 360° data",
    "STEREO3D": "the 3D layout",
}
_BT709, _LIMITED = 1, 1


class Encoder:
    """Making one refuses a picture that a copy would change. `notes` names what it does not keep."""

    def __init__(self, video: Video, container: str) -> None:
        self._video, self._container = video, container
        self.notes: list[str] = []
        first, stream = video.first, video.stream
        if first.interlaced_frame:
            raise GrowError(f"{video.path} is interlaced. Export it as progressive, and mark that.")
        if "1" in (stream.metadata.get("alpha_mode"), stream.metadata.get("ALPHA_MODE")):
            raise self._transparent()
        side_data = _side_data(first)
        self._matrix = side_data.get("DISPLAYMATRIX")
        if self._matrix is not None and not hasattr(stream, "set_display_matrix"):  # as in ComfyUI 0.3.76
            raise GrowError(
                f"{video.path} has a rotation tag, which only PyAV 17.1 or later keeps. Update 'av'."
            )
        self._codec = self._choose_codec()
        self._format = self._choose_format()
        self.label = self._codec.label
        lost = dict.fromkeys(_SIDE_DATA[name] for name in side_data if name in _SIDE_DATA)
        self.notes += [f"The new file does not keep {name}." for name in lost]

    def converted(self, frame: av.VideoFrame) -> av.VideoFrame:
        if any(each.is_alpha for each in frame.format.components) and _hides(frame):
            raise self._transparent()
        if is_planar(frame.format):
            return frame.reformat(format=self._format)
        frame = frame.reformat(format=self._format, dst_colorspace="ITU709", dst_color_range="MPEG")
        frame.colorspace, frame.color_range = _BT709, _LIMITED
        return frame

    def add_to(self, output: Any) -> Any:
        source, first = self._video.stream, self.converted(self._video.first)
        stream = output.add_stream(
            self._codec.encoder, source.average_rate or source.guessed_rate, self._codec.options
        )
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = first.width, first.height, self._format
        stream.time_base = encoder.time_base = source.time_base
        encoder.thread_type = "AUTO"
        # Out of order, uneven frames give an MP4 a wrong length, and Save Video drops a Matroska's first.
        if self._container == "matroska" or self._video.durations.max() > 1.5 * self._video.durations.min():
            encoder.max_b_frames = 0
        for name in ("color_range", "colorspace"):  # which converting may have changed
            setattr(encoder, name, getattr(first, name))
        for name in ("color_primaries", "color_trc"):
            setattr(encoder, name, getattr(source.codec_context, name))
        if source.sample_aspect_ratio:
            encoder.sample_aspect_ratio = source.sample_aspect_ratio
        if self._matrix is not None:
            stream.set_display_matrix(memoryview(self._matrix).cast("i").tolist())
        if self._codec.label == "HEVC" and self._container != "matroska":
            encoder.codec_tag = "hvc1"  # Apple's players take no other
        return stream

    def _choose_codec(self) -> _Codec:
        name = self._video.stream.codec_context.codec.canonical_name
        usable = {
            each: codec
            for each, codec in _CODECS.items()
            if self._container in codec.containers and codec.encoder in av.codecs_available
        }
        if not usable:
            raise GrowError("The installed PyAV has no encoder for this kind of file. Try .mp4 or .webm.")
        codec = usable.get(name) or next(iter(usable.values()))
        if name not in usable:
            own = _CODECS[name].label if name in _CODECS else name.upper()
            self.notes.append(f"The original is {own}; this file is {codec.label}.")
        return codec

    def _choose_format(self) -> str:
        first = self._video.first
        offered = [each.name for each in av.Codec(self._codec.encoder, "w").video_formats or ()]
        own, bits = first.format.name.replace("yuva", "yuv"), first.format.components[0].bits
        deep = [own.replace("12", "10"), "yuv420p10le"] if bits > 8 else []
        wanted = [*[own] * is_planar(first.format), *deep, "yuv420p", "yuv444p10le"]
        name = next(each for each in wanted if each in offered and each.startswith(("yuv", "gray")))
        if name != own:
            self.notes.append(f"The original's colour is stored as {own}; this file's is {name}.")
        across, down = "444" not in name, "420" in name
        if self._codec.label != "VP9" and ((across and first.width % 2) or (down and first.height % 2)):
            raise GrowError(
                f"{self._video.path} is {first.width}×{first.height}, and {self._codec.label} needs even "
                "sizes. Crop it by a pixel, and mark that."
            )
        return name

    def _transparent(self) -> GrowError:
        return GrowError(
            f"{self._video.path} has transparency, which a marked video would lose. "
            "Put it on a background, or save it as an animated WebP, and mark that."
        )


def _side_data(frame: av.VideoFrame) -> dict[str, Any]:
    """By position, since what iterating gives differs between PyAV's releases."""
    entries = (frame.side_data[index] for index in range(len(frame.side_data)))
    return {each.type.name: each for each in entries}


def _hides(frame: av.VideoFrame) -> bool:
    return bool(frame.to_ndarray(format="rgba")[..., 3].min() < 254)
