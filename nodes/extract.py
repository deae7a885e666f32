"""GROW Extract."""

import json
from dataclasses import replace
from typing import Any

from comfy.model_management import get_torch_device
from comfy_api.latest import io
from torch import Tensor

from ..grow_core import GrowError, Key, Reading, read_picture
from .images import HostVae, each_picture, rescue
from .sockets import CATEGORY, key_input
from .store import KeyChoice, ledgers_version

_BLOWN_OUT = (
    "This picture is almost all pure white. Load Image can do that to a 16-bit greyscale file: "
    "if it is one, save it with 8 bits, or check it with `grow-watermark read`."
)


class GROWExtract(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GROWExtract",
            display_name="GROW Extract",
            category=CATEGORY,
            description="Looks for your mark in each picture, even after resizing, cropping or rotation.",
            is_output_node=True,
            inputs=[
                io.Image.Input("image", tooltip="The pictures to check."),
                key_input("The key to look for, from GROW Key. Its message is ignored."),
                io.Vae.Input(
                    "vae",
                    optional=True,
                    tooltip="Optional. The VAE that made the picture, tried if nothing reads without it.",
                ),
                io.Boolean.Input(
                    "require",
                    default=False,
                    tooltip="Stops with an error if a picture has no mark. Turn it on before Save Image.",
                ),
            ],
            outputs=[
                _each(io.Boolean, "found", "whether it has this key's mark."),
                _each(io.String, "message", "the exact text, or nothing if there is none to read."),
                _each(io.Float, "p_value", "the most that the chance of so good a match by luck can be."),
                _each(io.String, "report", "the whole result, as JSON."),
                io.Image.Output(display_name="image", tooltip="The pictures, unchanged."),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> str:
        return ledgers_version()  # the host passes no linked input here, so the key is unknown

    @classmethod
    def execute(cls, image: Tensor, key: KeyChoice, require: bool, vae: Any = None) -> io.NodeOutput:
        secret, encoder = key.load(), None if vae is None else HostVae(vae)
        readings = [_read(pixels, secret, encoder) for pixels in each_picture(image)]
        if require:
            _require(readings, key.name, image)
        reports = [reading.report() for reading in readings]
        return io.NodeOutput(
            [reading.found for reading in readings],
            [reading.message or "" for reading in readings],
            [reading.p_value for reading in readings],
            [json.dumps(report, ensure_ascii=False) for report in reports],
            image,
            ui={"grow_readings": reports},
        )


def _each(kind: Any, name: str, tooltip: str) -> io.Output:
    return kind.Output(display_name=name, tooltip=f"For each picture: {tooltip}", is_output_list=True)


def _read(pixels: Tensor, key: Key, vae: HostVae | None) -> Reading:
    reading = read_picture(pixels, key, vae, device=get_torch_device())
    if not reading.found and (pixels[:, ::8, ::8] == 1).float().mean() > 0.9:
        return replace(reading, advice=_BLOWN_OUT)
    return reading


def _require(readings: list[Reading], key_name: str, image: Tensor) -> None:
    missing = [str(index + 1) for index, reading in enumerate(readings) if not reading.found]
    if missing:
        which = "the picture" if len(readings) == 1 else f"picture {', '.join(missing)} of {len(readings)}"
        raise GrowError(
            f"The mark of the key '{key_name}' was not found in {which}, and 'require' is on. "
            f"Put GROW Mark Image just before this node, or turn 'require' off. {rescue(image)}"
        )
