"""GROW Extract Video."""

import json
from contextlib import nullcontext
from typing import Any

from comfy.model_management import get_torch_device, throw_exception_if_processing_interrupted
from comfy_api.latest import io
from torch import Tensor

from ..grow_core import Frames, keys_beside, read_clip
from .sockets import CATEGORY, key_input
from .store import KeyChoice, ledgers_version
from .verdicts import readings_ui
from .videos import clip_inputs, frames_of, opened


class GROWExtractVideo(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GROWExtractVideo",
            display_name="GROW Extract Video",
            category=CATEGORY,
            description="Looks for your mark in a clip, even within a longer edit, and says when it shows.",
            is_output_node=True,
            inputs=[key_input("The key to look for, from GROW Key."), *clip_inputs("check")],
            outputs=[
                io.Boolean.Output(display_name="found", tooltip="Whether any part has this key's mark."),
                io.String.Output(
                    display_name="message", tooltip="The exact text, or nothing if there is none, or several."
                ),
                io.Float.Output(
                    display_name="p_value",
                    tooltip="The most that the chance of so good a match by luck can be.",
                ),
                io.String.Output(display_name="report", tooltip="The whole result with its times, as JSON."),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> str:
        return ledgers_version()

    @classmethod
    def execute(
        cls, key: KeyChoice, video: Any = None, frames: Tensor | None = None, frame_rate: float = 24.0
    ) -> io.NodeOutput:
        batch, cancel = frames_of(video, frames, frame_rate), throw_exception_if_processing_interrupted
        with opened(video) if batch is None else nullcontext(Frames(*batch)) as clip:
            asked, *others = keys_beside(key.load())
            reading = read_clip(clip, asked, device=get_torch_device(), cancel=cancel, other_keys=others)
            ui = readings_ui([reading], [(clip.picture(reading.frame), None)])
        report = json.dumps(reading.report(), ensure_ascii=False)
        return io.NodeOutput(reading.found, reading.message or "", reading.p_value, report, ui=ui)
