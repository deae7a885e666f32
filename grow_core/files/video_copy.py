"""Writes a video again with a change to each frame's luma. All else is copied, or named as not kept."""

import io
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

import av
from av.video.frame import PictureType
from torch import Tensor

from ..errors import GrowError
from .video import Video, is_planar, levels_of, y_plane
from .workflows import without_messages

Change = Callable[[Tensor, float], Tensor]  # from a frame's upright (H, W) luma and its time, levels to add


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
_TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")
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


class VideoCopy:
    """Making one refuses at once what cannot be written. `container` is FFmpeg's name for it."""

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
        if self._matrix is not None and not hasattr(stream, "set_display_matrix"):
            raise GrowError(
                f"{video.path} has a rotation tag, which only PyAV 17.1 or later keeps. Update 'av'."
            )
        self._codec = self._choose_codec()
        self._format = self._choose_format()
        self._chapters: list[Any] = getattr(video.container, "chapters", list)()  # not in PyAV 14
        self._copied = [each.index for each in video.container.streams if self._copies(each)]
        for name in dict.fromkeys(map(_SIDE_DATA.get, side_data)):
            self._lose(name)
        self.graphs = _graphs_in(video.container.metadata)
        self._cleaned = without_messages(self.graphs)
        self.cleaned = self._cleaned != self.graphs

    def write(self, file: IO[bytes], change: Change) -> None:
        video = self._video
        try:
            with self._output(file) as output:
                streams = self._add_streams(output)
                encoder = streams[video.stream.index]
                for packet, frames in video.packets():
                    for frame in frames:
                        _mux(output, encoder.encode(self._marked(frame, change)), video)
                    if packet.stream.index in self._copied and packet.size:
                        packet.stream = streams[packet.stream.index]
                        output.mux(packet)
                _mux(output, encoder.encode(None), video)
        except av.FFmpegError as error:
            raise GrowError(
                f"Cannot write {video.path} again as {self._codec.label}: {error.strerror}."
            ) from error

    def _marked(self, frame: av.VideoFrame, change: Change) -> av.VideoFrame:
        video = self._video
        if any(each.is_alpha for each in frame.format.components) and _hides(frame):
            raise self._transparent()
        frame = self._converted(frame)
        frame.make_writable()  # the decoder predicts later frames from this one
        frame.pict_type = PictureType.NONE  # or the encoder would repeat the original's choices
        (black, gain), samples = levels_of(frame), y_plane(frame)
        plane = samples.float()
        time = float(video.times[video.index_of(frame.pts)])
        added = change(video.upright((plane - black).div_(gain)), time)
        top = 2 ** frame.format.components[0].bits - 1
        samples.copy_(plane.add_(video.upright(added, -1), alpha=gain).round_().clamp_(0, top))
        return frame

    def _converted(self, frame: av.VideoFrame) -> av.VideoFrame:
        if is_planar(frame.format):
            return frame.reformat(format=self._format)
        frame = frame.reformat(format=self._format, dst_colorspace="ITU709", dst_color_range="MPEG")
        frame.colorspace, frame.color_range = _BT709, _LIMITED
        return frame

    def _output(self, file: IO[bytes]) -> Any:
        options = {"movflags": "use_metadata_tags"} if self._container in ("mp4", "mov") else {}
        return av.open(file, "w", self._container, container_options=options)

    def _add_streams(self, output: Any) -> dict[int, Any]:
        source, streams = self._video.container, {}
        changed = {name: graph for name, graph in self._cleaned.items() if graph != self.graphs[name]}
        output.metadata.update(
            _kept(source.metadata) | {name: json.dumps(each) for name, each in changed.items()}
        )
        if self._chapters:
            output.set_chapters(self._chapters)
        for stream in source.streams:
            if stream is self._video.stream:
                streams[stream.index] = self._add_encoder(output)
            elif stream.index in self._copied:
                streams[stream.index] = output.add_stream_from_template(stream)
            else:
                continue
            streams[stream.index].metadata.update(_kept(stream.metadata))
            streams[stream.index].disposition = stream.disposition.value
        return streams

    def _add_encoder(self, output: Any) -> Any:
        source, first = self._video.stream, self._converted(self._video.first)
        stream = output.add_stream(
            self._codec.encoder, source.average_rate or source.guessed_rate, self._codec.options
        )
        stream.width, stream.height, stream.pix_fmt = first.width, first.height, self._format
        stream.time_base = stream.codec_context.time_base = source.time_base
        stream.codec_context.thread_type = "AUTO"
        if self._video.durations.max() > 1.5 * self._video.durations.min():
            stream.codec_context.max_b_frames = (
                0  # with uneven frames out of order, an MP4's length goes wrong
            )
        for name in _TAGS:
            setattr(
                stream.codec_context,
                name,
                getattr(first if hasattr(first, name) else source.codec_context, name),
            )
        if source.sample_aspect_ratio:
            stream.codec_context.sample_aspect_ratio = source.sample_aspect_ratio
        if self._matrix is not None:
            stream.set_display_matrix(memoryview(self._matrix).cast("i").tolist())
        if self._codec.label == "HEVC" and self._container != "matroska":
            stream.codec_context.codec_tag = "hvc1"  # Apple's players take no other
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

    def _copies(self, stream: Any) -> bool:
        """A container says what it takes only when it is tried."""
        if stream is self._video.stream:
            return False
        if stream.type == "video":
            self._lose("the cover picture or second video track, which would be unmarked")
            return False
        if stream.type == "data":  # FFmpeg cannot copy these, but makes timecode and chapter tracks anew
            remade = "timecode" in stream.metadata or (stream.name == "bin_data" and self._chapters)
            self._lose(None if remade else f"the data in track {stream.index + 1}")
            return False
        with suppress(av.FFmpegError, ValueError), self._output(io.BytesIO()) as trial:
            trial.add_stream_from_template(stream)
            trial.start_encoding()
            return True
        if stream.type == "audio" and stream.codec_context is not None:
            raise GrowError(
                f"The sound of {self._video.path} ({stream.codec_context.name}) cannot go into this kind of "
                "file as it is. Give the copy the same ending as the original."
            )
        self._lose(f"the {stream.type} track {stream.index + 1}")
        return False

    def _lose(self, name: str | None) -> None:
        self.notes += [f"The new file does not keep {name}."] if name else []

    def _transparent(self) -> GrowError:
        return GrowError(
            f"{self._video.path} has transparency, which a marked video would lose. "
            "Put it on a background, or save it as an animated WebP, and mark that."
        )


def _mux(output: Any, packets: list[av.Packet], video: Video) -> None:
    """Encoders forget how long each frame lasts, and the last one's time is stored nowhere else."""
    for packet in packets:
        packet.duration = int(video.durations[video.index_of(packet.pts)])
        output.mux(packet)


def _side_data(frame: av.VideoFrame) -> dict[str, Any]:
    """By position, since what iterating gives differs between PyAV's releases."""
    entries = (frame.side_data[index] for index in range(len(frame.side_data)))
    return {each.type.name: each for each in entries}


def _hides(frame: av.VideoFrame) -> bool:
    return bool(frame.to_ndarray(format="rgba")[..., 3].min() < 254)


def _kept(tags: dict[str, str]) -> dict[str, str]:
    """Without those that describe the old encoding."""
    stale = (
        "encoder",
        "major_brand",
        "minor_version",
        "compatible_brands",
        "duration",
        "bps",
        "number_of_",
        "_statistics",
    )
    return {name: text for name, text in tags.items() if not name.lower().startswith(stale)}


def _graphs_in(tags: dict[str, str]) -> dict[str, Any]:
    """Some packs wrap both graphs, as text, in one tag."""
    graphs = {name: _parsed(text) for name, text in tags.items()}
    return {
        name: {part: _parsed(each) or each for part, each in graph.items()}
        for name, graph in graphs.items()
        if graph
    }


def _parsed(text: Any) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        return json.loads(text) if isinstance(text, str) and text.startswith("{") else None
    return None
