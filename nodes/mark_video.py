"""GROW Mark Video."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import comfy.utils
from comfy.model_management import get_torch_device, throw_exception_if_processing_interrupted
from comfy_api.input_impl import VideoFromComponents, VideoFromFile
from comfy_api.latest import io
from comfy_api.util import VideoComponents
from comfy_execution.graph_utils import ExecutionBlocker
from torch import Tensor

from ..grow_core import (
    Frames,
    GrowError,
    Mark,
    MarkedClip,
    check_clip,
    mark_frames,
    save_marked_clip,
    suffix_for,
)
from .notices import OFF, Notice, Status, marked
from .recording import running_origin
from .rescue import FOLDER, HIDDEN, PREFIX, free_name, graphs_of
from .sockets import CATEGORY, key_input, strength_input
from .store import KeyChoice
from .videos import clip_inputs, frames_of, opened, save_video, temporary

_NO_FRAMES = (
    "A video file is marked without being unpacked. For its frames, put Get Video Components after 'video'."
)


class GROWMarkVideo(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GROWMarkVideo",
            display_name="GROW Mark Video",
            category=CATEGORY,
            description="Marks a clip or its frames, and reads the mark back. It goes before the save node.",
            inputs=[key_input(), strength_input("0 passes the clip on unmarked."), *clip_inputs("mark")],
            outputs=[
                io.Video.Output(display_name="video", tooltip="The marked clip, with its sound."),
                io.Image.Output(display_name="frames", tooltip="The marked frames, unless a file came in."),
            ],
            hidden=HIDDEN,
        )

    @classmethod
    def execute(
        cls,
        key: KeyChoice,
        strength: float,
        video: Any = None,
        frames: Tensor | None = None,
        frame_rate: float = 24.0,
    ) -> io.NodeOutput:
        batch = frames_of(video, frames, frame_rate)
        with Status() as status:
            if strength == 0:
                status.say(OFF)
            if batch is None:
                video = _marked_file(video, key, strength, status) if strength else video
                return io.NodeOutput(video, ExecutionBlocker(_NO_FRAMES), ui=status.ui)
            planes, rate = batch
            if strength:
                with _rescuing(_with_frames(video, planes, rate), cls):
                    planes = _marked_frames(planes, rate, key, strength, status)
            if planes.shape[2] % 2 or planes.shape[3] % 2:
                status.say(
                    Notice("info", "Videos need even sizes, so 'video' is a pixel smaller than 'frames'.")
                )
            return io.NodeOutput(_with_frames(video, planes, rate), planes.movedim(1, 3), ui=status.ui)


def _marked_frames(planes: Tensor, rate: float, key: KeyChoice, strength: float, status: Status) -> Tensor:
    check_clip(clip := Frames(planes, rate), strength)
    out, result = mark_frames(planes, mark := key.mark(status.say), rate, strength, **_hosted(len(clip)))
    _report(result, mark, clip, status)
    return out


def _marked_file(video: Any, key: KeyChoice, strength: float, status: Status) -> Any:
    """Save Video then copies the verified stream as it is."""
    with opened(video) as clip:
        check_clip(clip, strength)
        path = temporary(suffix_for(clip))
        result = save_marked_clip(clip, mark := key.mark(status.say), path, strength, **_hosted(len(clip)))
        _report(result, mark, clip, status)
    return VideoFromFile(str(path))


def _hosted(count: int) -> dict[str, Any]:
    return {
        "device": get_torch_device(),
        "cancel": throw_exception_if_processing_interrupted,
        "origin": running_origin(),
        "progress": partial(comfy.utils.ProgressBar(count).update, 1),
    }


def _report(result: MarkedClip, mark: Mark, clip: Any, status: Status) -> None:
    status.say(Notice("ok", marked(result.margin, mark), result.margin))
    patchy = sum(stop - start for start, stop in result.times) < clip.duration / 2
    for note in result.notes:
        status.say(Notice("warning" if patchy else "info", note))
    status.show(clip.picture(clip.at(result.times[0][0])), None)


def _with_frames(video: Any, planes: Tensor, rate: float) -> Any:
    """`video` with these frames, or a silent one of them. Save Video's H.264 takes only even sizes."""
    height, width = (max(1, side - side % 2) for side in planes.shape[2:])
    images = planes[:, :3, :height, :width].movedim(1, 3)
    if video is None:
        return VideoFromComponents(VideoComponents(images, Fraction(rate).limit_denominator(1001)))
    depth = {"bit_depth": video.get_bit_depth()} if hasattr(video, "get_bit_depth") else {}  # 0.3.76
    return VideoFromComponents(replace(video.get_components(), images=images), **depth)


@contextmanager
def _rescuing(video: Any, node: type[io.ComfyNode]) -> Iterator[None]:
    """Keeps the frames that an error is about to keep from the save node."""
    try:
        yield
    except GrowError as error:
        path, _ = free_name(f"{FOLDER}/{PREFIX}", "mp4")
        try:
            save_video(video, str(path), metadata=graphs_of(node))
        except GrowError as cause:
            raise type(error)(f"{error} The clip could not be kept: {cause}") from None
        raise type(error)(f"{error} What reached this node is kept as {path}.") from None
