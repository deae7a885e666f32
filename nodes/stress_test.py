"""GROW Stress Test."""

import json
from collections.abc import Iterable
from typing import Any

import torch
from comfy.model_management import get_torch_device, throw_exception_if_processing_interrupted
from comfy.utils import ProgressBar
from comfy_api.latest import io
from torch import Tensor

from ..grow_core import GrowError
from ..grow_core.signal.pixels import to_pixels
from ..grow_core.stress.contact_sheet import contact_sheet, fidelity, summary
from ..grow_core.stress.trials import (
    CHOICES,
    READ,
    UNTESTED,
    Comparison,
    Trial,
    compare,
    edits_in,
    stress,
    untested,
)
from .images import HostVae, each_picture, mask_input
from .notices import Notice, Severity, Status, numbered
from .sockets import CATEGORY, key_input
from .store import KeyChoice, ledgers_version


class GROWStressTest(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GROWStressTest",
            display_name="GROW Stress Test",
            category=CATEGORY,
            description="Puts a marked picture through common edits, and shows which ones the mark survives.",
            is_output_node=True,
            inputs=[
                io.Image.Input("image", tooltip="The marked pictures."),
                key_input("The key that marked them, from GROW Key. Its message is ignored."),
                io.Combo.Input(
                    "suite",
                    options=list(CHOICES),
                    default="posting",
                    tooltip="light: saving and resizing. posting: what sites and reposters do. "
                    "paper: the GROW paper's attacks. hard: edits that the mark may well not survive. "
                    "all: those four. scenes: collages, screenshots, posters and photos of screens.",
                ),
                io.Boolean.Input(
                    "blind",
                    default=False,
                    tooltip="Reads with the key alone, as on a machine without its ledger. That is harder.",
                ),
                io.Image.Input(
                    "original",
                    optional=True,
                    tooltip="Optional. The same pictures unmarked. Shows what the mark changed.",
                ),
                io.Vae.Input("vae", optional=True, tooltip="Not needed. Tried if nothing reads without it."),
                mask_input("The picture is then tested on a white page."),
            ],
            outputs=[
                io.Image.Output(display_name="sheet", tooltip="A labelled contact sheet for each picture."),
                io.String.Output(
                    display_name="report",
                    tooltip="For each picture: the result of every edit, as JSON.",
                    is_output_list=True,
                ),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> str:
        return ledgers_version()

    @classmethod
    def execute(
        cls,
        image: Tensor,
        key: KeyChoice,
        suite: str,
        blind: bool,
        original: Tensor | None = None,
        vae: Any = None,
        mask: Tensor | None = None,
    ) -> io.NodeOutput:
        secret, edits, encoder = key.load(), edits_in(suite), None if vae is None else HostVae(vae)
        pictures = list(each_picture(image, mask))
        comparisons = _comparisons(original, [pixels for pixels, _ in pictures])
        progress = ProgressBar(len(pictures) * len(edits))
        sheets, reports, device = [], [], get_torch_device()
        with Status() as status:
            for index, ((pixels, alpha), comparison) in enumerate(zip(pictures, comparisons, strict=True)):
                try:
                    trials = _run(stress(pixels, secret, edits, encoder, blind, device, alpha), progress)
                except GrowError as error:
                    trials = untested(pixels, edits, str(error))
                sheets.append(to_pixels(contact_sheet(trials, comparison)).movedim(0, 2) / 255)
                reports.append(json.dumps([trial.report() for trial in trials], ensure_ascii=False))
                level, text = _outcome(trials, comparison)
                status.say(Notice(level, numbered(text, index, len(pictures))))
                status.show(pixels, alpha)
            return io.NodeOutput(torch.stack(sheets), reports, ui=status.ui)


def _outcome(trials: list[Trial], comparison: Comparison | None) -> tuple[Severity, str]:
    if trials[0].result == UNTESTED:
        return "warning", f"Not tested. {trials[0].reading.advice}"
    text = f"{summary(trials)}." + (f" {fidelity(comparison)}." if comparison else "")
    return "ok" if all(trial.result == READ for trial in trials) else "info", text


def _comparisons(original: Tensor | None, pictures: list[Tensor]) -> list[Comparison | None]:
    if original is None:
        return [None] * len(pictures)
    if len(original) != len(pictures):
        raise GrowError(
            f"'image' holds {len(pictures)} pictures and 'original' {len(original)}. Give one for each."
        )
    return [
        compare(before, after) for (before, _), after in zip(each_picture(original), pictures, strict=True)
    ]


def _run(trials: Iterable[Trial], progress: ProgressBar) -> list[Trial]:
    done = []
    for trial in trials:
        throw_exception_if_processing_interrupted()
        progress.update(1)
        done.append(trial)
    return done
