"""GROW Stress Test."""

import json
from collections.abc import Iterable
from typing import Any

import torch
from comfy.model_management import get_torch_device, throw_exception_if_processing_interrupted
from comfy.utils import ProgressBar
from comfy_api.latest import io
from torch import Tensor

from ..grow_core import GrowError, mark_picture
from ..grow_core.embed.mark import MAX_STRENGTH
from ..grow_core.signal.pixels import to_pixels
from ..grow_core.stress import (
    CHOICES,
    READ,
    UNTESTED,
    Comparison,
    Trial,
    compare,
    contact_sheet,
    edits_in,
    fidelity,
    stress,
    summary,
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
                key_input(
                    "The key that marked them, from GROW Key. Its message counts only with 'mark_strength'."
                ),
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
                io.Float.Input(
                    "mark_strength",
                    optional=True,
                    default=0.0,
                    min=0.0,
                    max=MAX_STRENGTH,
                    step=0.05,
                    tooltip="0 tests the pictures as they come. Above 0, a trial copy is first marked at "
                    "this strength, and is neither saved nor recorded.",
                ),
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
        mark_strength: float = 0.0,
    ) -> io.NodeOutput:
        edits, encoder, device = edits_in(suite), None if vae is None else HostVae(vae), get_torch_device()
        pictures, sheets, reports = list(each_picture(image, mask)), [], []
        originals = _originals(image if original is None and mark_strength else original, len(pictures))
        progress = ProgressBar(len(pictures) * len(edits))
        with Status() as status:
            mark = key.mark(status.say) if mark_strength else None
            secret = mark.key if mark else key.load()
            for index, ((pixels, alpha), before) in enumerate(zip(pictures, originals, strict=True)):
                comparison = None if before is None else compare(before, pixels)
                try:
                    if mark and before is not None:
                        pixels = mark_picture(pixels, mark, mark_strength, device, alpha).pixels
                        comparison = compare(before, pixels)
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


def _originals(original: Tensor | None, count: int) -> list[Tensor | None]:
    if original is None:
        return [None] * count
    if len(original) != count:
        raise GrowError(f"'image' holds {count} pictures and 'original' {len(original)}. Give one for each.")
    return [pixels for pixels, _ in each_picture(original)]


def _run(trials: Iterable[Trial], progress: ProgressBar) -> list[Trial]:
    done = []
    for trial in trials:
        throw_exception_if_processing_interrupted()
        progress.update(1)
        done.append(trial)
    return done
