"""GROW Guided KSampler."""

from dataclasses import fields
from typing import Any

import comfy.samplers
import nodes
from comfy_api.latest import io

from ..grow_core import GrowError
from ..grow_core.guidance import Settings
from .notices import OFF, Status
from .sockets import CATEGORY, guidance_inputs
from .store import KeyChoice
from .wrapper import Guidance

_NO_STEPS = "Denoise 0 runs no step, so no mark can grow. Raise it, or use GROW Mark Image instead."


class GROWGuidedKSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GROWGuidedKSampler",
            display_name="GROW Guided KSampler",
            category=CATEGORY,
            description="A KSampler that grows your mark into each picture, and checks its own result.",
            inputs=[*_ksampler_inputs(), *guidance_inputs()],
            outputs=[io.Latent.Output(tooltip="The denoised, marked latent.")],
        )

    @classmethod
    def execute(
        cls, model: Any, key: KeyChoice, latent_image: dict, vae: Any = None, **inputs: Any
    ) -> io.NodeOutput:
        settings = Settings(**{field.name: inputs.pop(field.name) for field in fields(Settings)})
        with Status() as status:
            if settings.strength == 0:
                status.say(OFF)
                (latent,) = nodes.common_ksampler(model, latent=latent_image, **inputs)
                return io.NodeOutput(latent, ui=status.ui)
            if inputs["denoise"] == 0:
                raise GrowError(_NO_STEPS)
            guidance = Guidance(key, settings, vae, status.say, strict=True)
            (latent,) = nodes.common_ksampler(guidance.patch(model), latent=latent_image, **inputs)
            return io.NodeOutput(latent, ui=status.ui)


def _ksampler_inputs() -> list[io.Input]:
    """KSampler's, in its order. The lists are the host's own, so they hold what other packs add."""
    stock = comfy.samplers.KSampler
    return [
        io.Model.Input("model", tooltip="The model that denoises the latent."),
        io.Int.Input(
            "seed", default=0, min=0, max=2**64 - 1, control_after_generate=True, tooltip="Seeds the noise."
        ),
        io.Int.Input("steps", default=20, min=1, max=10000, tooltip="The number of denoising steps."),
        io.Float.Input(
            "cfg",
            default=8.0,
            min=0.0,
            max=100.0,
            step=0.1,
            round=0.01,
            tooltip="How closely to follow the prompt. It does not affect the mark.",
        ),
        io.Combo.Input("sampler_name", options=stock.SAMPLERS, tooltip="The sampling algorithm."),
        io.Combo.Input("scheduler", options=stock.SCHEDULERS, tooltip="How the noise falls over the steps."),
        io.Conditioning.Input("positive", tooltip="What the picture should show."),
        io.Conditioning.Input("negative", tooltip="What the picture should not show."),
        io.Latent.Input("latent_image", tooltip="The latent to denoise, of at least 256×256 pixels."),
        io.Float.Input(
            "denoise",
            default=1.0,
            min=0.0,
            max=1.0,
            step=0.01,
            tooltip="1.0 makes a new picture. Lower values keep more of the one given.",
        ),
    ]
