"""GROW Extract."""

import json
from dataclasses import replace
from typing import Any

from comfy.model_management import get_torch_device, throw_exception_if_processing_interrupted
from comfy_api.latest import io
from torch import Tensor

from ..grow_core import GrowError, Key, Reading, keys_beside, read_any, require, unreadable
from .images import HostVae, each_picture, mask_input, with_alpha
from .notices import numbered
from .rescue import HIDDEN, Rescuing
from .sockets import CATEGORY, key_input
from .store import KeyChoice, ledgers_version
from .verdicts import readings_ui

_BLANK = (
    "The picture arrived blank: it is all one colour. Load Image can do that to some TIFF and 16-bit files. "
    "Save it as a PNG with 8 bits, or drop the file on the GROW sidebar."
)
_BLOWN_OUT = (
    "This picture is almost all pure white. Load Image can do that to a 16-bit greyscale file: "
    "if it is one, save it with 8 bits, or drop the file on the GROW sidebar."
)


class GROWExtract(Rescuing):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GROWExtract",
            display_name="GROW Extract",
            category=CATEGORY,
            description="Looks for your mark in each picture, even after edits, or as part of a larger one.",
            is_output_node=True,
            inputs=[
                io.Image.Input("image", tooltip="The pictures to check."),
                key_input("The key to look for, from GROW Key. Its message counts only for 'require'."),
                io.Vae.Input(
                    "vae",
                    optional=True,
                    tooltip="Not needed. With one, it is tried if nothing reads without it.",
                ),
                io.Boolean.Input(
                    "require",
                    default=False,
                    tooltip="Stops with an error unless every picture is safely marked, with GROW Key's "
                    "message if it has one. Turn it on before Save Image.",
                ),
                mask_input("The pictures that are passed on are then transparent too."),
            ],
            outputs=[
                _each(io.Boolean, "found", "whether it has this key's mark."),
                _each(io.String, "message", "the exact text, or nothing if there is none, or several."),
                _each(io.Float, "p_value", "the most that the chance of so good a match by luck can be."),
                _each(io.String, "report", "the whole result, as JSON."),
                _each(io.Image, "image", "the picture itself, unchanged."),
                io.Image.Output(display_name="batch", tooltip="All the pictures together, as they came."),
            ],
            hidden=HIDDEN,
        )

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> str:
        return ledgers_version()  # the host passes no linked input here, so the key is unknown

    @classmethod
    def execute(
        cls, image: Tensor, key: KeyChoice, require: bool, vae: Any = None, mask: Tensor | None = None
    ) -> io.NodeOutput:
        if require:
            with cls.rescuing(image, mask, key=key):
                readings = _require(image, mask, key)
        else:
            secret, encoder = key.load(), None if vae is None else HostVae(vae)
            readings = [_read(pixels, alpha, secret, encoder) for pixels, alpha in each_picture(image, mask)]
        reports, batch = [reading.report() for reading in readings], with_alpha(image, mask)
        return io.NodeOutput(
            [reading.found for reading in readings],
            [reading.message or "" for reading in readings],
            [reading.p_value for reading in readings],
            [json.dumps(report, ensure_ascii=False) for report in reports],
            list(batch.split(1)),  # a list like the others, or the host would pair each with the whole batch
            batch,
            ui=readings_ui(readings, each_picture(image, mask)),
        )


def _each(kind: Any, name: str, tooltip: str) -> io.Output:
    return kind.Output(display_name=name, tooltip=f"For each picture: {tooltip}", is_output_list=True)


def _read(pixels: Tensor, alpha: Tensor | None, key: Key, vae: HostVae | None) -> Reading:
    cancel, others = throw_exception_if_processing_interrupted, keys_beside(key)[1:]
    reading = read_any(
        pixels, key, vae, device=get_torch_device(), cancel=cancel, other_keys=others, alpha=alpha
    )
    if reading.found or reading.other_matches or reading.resembles or unreadable(pixels):
        return reading
    return replace(reading, advice=_loading_fault(pixels) or reading.advice)


def _loading_fault(pixels: Tensor) -> str | None:
    if (pixels.amin((1, 2)) == pixels.amax((1, 2))).all():
        return _BLANK
    return _BLOWN_OUT if (pixels[:, ::8, ::8] == 1).float().mean() > 0.9 else None


def _require(image: Tensor, mask: Tensor | None, choice: KeyChoice) -> list[Reading]:
    """The readings, if every picture passes the check that marking makes."""
    key, device = choice.load(), get_torch_device()
    readings, problems = [], []
    for index, (pixels, alpha) in enumerate(each_picture(image, mask)):
        if not (problem := unreadable(pixels)):
            result = require(pixels, key, choice.message, alpha, device)
            readings.append(result.reading)
            problem = result.problem
        if problem:
            problems.append(numbered(problem, index, len(image)))
    if problems:
        wanted = f"the message “{choice.message}”" if choice.message else "a mark"
        raise GrowError(
            f"'require' asks for {wanted} of the key '{key.name}'. {' '.join(problems)} "
            "Put GROW Mark Image just before this node, or turn 'require' off."
        )
    return readings
