"""Writes a video again with a change to each frame's luma. All else is copied, or named as not kept."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any

import av
from av.video.frame import PictureType
from torch import Tensor

from ..errors import GrowError
from .video import Decoded, Video, levels_of, open_container, y_plane
from .video_encoder import Encoder
from .workflows import parse_graph, without_messages

type Change = Callable[
    [Tensor, float], Tensor
]  # from a frame's upright (H, W) luma and its time, levels to add

_BATCH = 1 << 25  # pixels: a second and a half of 720p


class VideoCopy:
    """Making one refuses at once what cannot be written. `container` is FFmpeg's name for it."""

    def __init__(self, video: Video, container: str) -> None:
        self._video, self._container = video, container
        self._encoder = Encoder(video, container)
        self.notes = list(self._encoder.notes)
        self._chapters: list[Any] = getattr(video.container, "chapters", list)()  # not in PyAV 14
        self._copied = [each.index for each in video.container.streams if self._copies(each)]
        self.graphs = _graphs_in(video.container.metadata)
        self._cleaned = without_messages(self.graphs)
        self.cleaned = self._cleaned != self.graphs

    def write(self, file: IO[bytes], change: Change) -> None:
        video = self._video
        try:
            with self._output(file) as output:
                streams = self._add_streams(output)
                encoder = streams[video.stream.index]
                for packet, frames in self._marked_packets(change):
                    for frame in frames:
                        _mux(output, encoder.encode(frame), video)
                    if packet.stream_index in self._copied and packet.size:
                        packet.stream = streams[packet.stream_index]
                        output.mux(packet)
                _mux(output, encoder.encode(None), video)
        except av.FFmpegError as error:
            raise GrowError(
                f"Cannot write {video.path} again as {self._encoder.label}: {error.strerror}."
            ) from error

    def _marked_packets(self, change: Change) -> Iterator[Decoded]:
        """In batches: between single frames, torch's idle threads would spin on the codecs' cores."""
        for batch in _batches(self._video.packets()):
            yield from [(packet, [self._marked(each, change) for each in frames]) for packet, frames in batch]

    def _marked(self, frame: av.VideoFrame, change: Change) -> av.VideoFrame:
        video = self._video
        frame = self._encoder.converted(frame)
        frame.make_writable()  # the decoder predicts later frames from this one
        frame.pict_type = PictureType.NONE  # or the encoder would repeat the original's choices
        (black, gain), samples = levels_of(frame), y_plane(frame)
        plane = samples.float()
        time = float(video.times[video.index_of(frame.pts)])
        added = change(video.upright((plane - black).div_(gain)), time)
        top = 2 ** frame.format.components[0].bits - 1
        samples.copy_(plane.add_(video.upright(added, -1), alpha=gain).round_().clamp_(0, top))
        return frame

    def _output(self, file: IO[bytes]) -> Any:
        options = {"movflags": "use_metadata_tags"} if self._container in ("mp4", "mov") else {}
        return open_container(file, "w", self._container, container_options=options)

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
                streams[stream.index] = self._encoder.add_to(output)
            elif stream.index in self._copied:
                streams[stream.index] = output.add_stream_from_template(stream)
            else:
                continue
            streams[stream.index].metadata.update(_kept(stream.metadata))
            streams[stream.index].disposition = stream.disposition.value
        return streams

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


def _batches(packets: Iterator[Decoded]) -> Iterator[list[Decoded]]:
    batch, pixels = [], 0
    for packet, frames in packets:
        batch.append((packet, frames))
        pixels += sum(frame.width * frame.height for frame in frames)
        if pixels >= _BATCH:
            yield batch
            batch, pixels = [], 0
    yield batch


def _mux(output: Any, packets: list[av.Packet], video: Video) -> None:
    """Encoders forget how long each frame lasts, and the last one's time is stored nowhere else."""
    for packet in packets:
        packet.duration = int(video.durations[video.index_of(packet.pts)])
        output.mux(packet)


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
    graphs = {name: parse_graph(text) for name, text in tags.items()}
    return {
        name: {part: _unwrapped(each) for part, each in graph.items()}
        for name, graph in graphs.items()
        if graph
    }


def _unwrapped(value: Any) -> Any:
    return (parse_graph(value) or value) if isinstance(value, str) else value
