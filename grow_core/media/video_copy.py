"""Writes a video again with a change to each frame's luma. All else is copied, or named as not kept."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any

import av
from av.video.frame import PictureType
from torch import Tensor

from ..errors import GrowError
from ..keys.key import Key
from .disclosure import tags_for
from .video import Decoded, Video, black_and_gain, open_container, y_plane
from .video_encoder import Encoder

type Change = Callable[[Tensor, float], Tensor]  # from upright (H, W) luma and its time, levels to add

_BATCH = 1 << 25  # pixels: a second and a half of 720p
_STALE = re.compile(
    r"encoder|major_brand|minor_version|compatible_brands|duration|bps|number_of_|_statistics"
)


class VideoCopy:
    """Making one refuses at once what cannot be written. `container` is FFmpeg's name for it."""

    def __init__(self, video: Video, container: str) -> None:
        self._video, self._container = video, container
        self._encoder = Encoder(video, container)
        self._lost: list[str] = []
        self._chapters: list[Any] = getattr(
            video.container, "chapters", list
        )()  # ComfyUI 0.3.76's PyAV has none
        self._copied = [each.index for each in video.container.streams if self._copies(each)]
        self.texts = _kept(video.container.metadata)

    def write(self, file: IO[bytes], change: Change, key: Key, message: str, recipient: bool) -> list[str]:
        """Returns notes on what the file does not keep."""
        video = self._video
        try:
            with self._output(file) as output:
                streams = self._add_streams(output, key, message, recipient)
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
        return [
            *self._encoder.notes,
            *(f"The new file does not keep {name}." for name in dict.fromkeys(self._lost)),
        ]

    def _marked_packets(self, change: Change) -> Iterator[Decoded]:
        """In batches: between single frames, torch's idle threads would spin on the codecs' cores."""
        for batch in _batches(self._video.packets()):
            yield from [(packet, [self._marked(each, change) for each in frames]) for packet, frames in batch]

    def _marked(self, frame: av.VideoFrame, change: Change) -> av.VideoFrame:
        video = self._video
        frame = self._encoder.converted(frame)
        frame.make_writable()  # the decoder predicts later frames from this one
        frame.pict_type = PictureType.NONE  # or the encoder would repeat the original's choices
        (black, gain), samples = black_and_gain(frame), y_plane(frame)
        plane = samples.float()
        time = float(video.times[video.index_of(frame.pts)])
        added = change(video.upright((plane - black).div_(gain)), time)
        top = 2 ** frame.format.components[0].bits - 1
        samples.copy_(plane.add_(video.upright(added, -1), alpha=gain).round_().clamp_(0, top))
        return frame

    def _output(self, file: IO[bytes]) -> Any:
        options = {"movflags": "use_metadata_tags"} if self._container in ("mp4", "mov") else {}
        return open_container(file, "w", self._container, container_options=options)

    def _add_streams(self, output: Any, key: Key, message: str, recipient: bool) -> dict[int, Any]:
        def tags(old: dict[str, str]) -> dict[str, str]:
            new, lost = tags_for(_kept(old), key, message, recipient)
            self._lost += lost
            return new

        credit, own, streams = key.credit, tags(self.texts), {}
        for name, text in (("artist", credit.creator), ("copyright", credit.copyright)):
            own |= {name: text} if text and name not in map(str.lower, own) else {}
        output.metadata.update(own)
        if self._chapters:
            output.set_chapters([each | {"metadata": tags(each["metadata"])} for each in self._chapters])
        for stream in self._video.container.streams:
            is_font = re.search("font|type", stream.metadata.get("mimetype", ""))
            if stream is self._video.stream:
                streams[stream.index] = self._encoder.add_to(output)
            elif recipient and stream.type == "attachment" and not is_font:
                self._lost.append("attached files")
            elif stream.index in self._copied:
                streams[stream.index] = output.add_stream_from_template(stream)
            if stream.index in streams:
                streams[stream.index].metadata.update(tags(stream.metadata))
                streams[stream.index].disposition = stream.disposition.value
        return streams

    def _copies(self, stream: Any) -> bool:
        """A container says what it takes only when it is tried."""
        if stream is self._video.stream:
            return False
        if stream.type == "video":
            self._lost.append("the cover picture or second video track, which would be unmarked")
            return False
        if stream.type == "data":  # FFmpeg cannot copy these, but makes timecode and chapter tracks anew
            remade = "timecode" in stream.metadata or (stream.name == "bin_data" and self._chapters)
            self._lost += [] if remade else [f"the data in track {stream.index + 1}"]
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
        self._lost.append(f"the {stream.type} track {stream.index + 1}")
        return False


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
    return {name: text for name, text in tags.items() if not _STALE.match(name.lower())}
