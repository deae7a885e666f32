"""GROW Model Patch."""

from functools import partial
from typing import Any

from comfy_api.latest import io

from ..grow_core.guidance import Settings
from .notices import announce
from .sockets import CATEGORY, guidance_inputs
from .store import KeyChoice
from .wrapper import Guidance, switched_off


class GROWModelPatch(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GROWModelPatch",
            display_name="GROW Model Patch",
            category=CATEGORY,
            description="Makes any sampler that uses this model grow your mark into its pictures.",
            inputs=[io.Model.Input("model", tooltip="The model to guide."), *guidance_inputs()],
            outputs=[io.Model.Output(tooltip="For any sampler. The last one to touch a picture needs it.")],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(cls, model: Any, key: KeyChoice, vae: Any = None, **fields: Any) -> io.NodeOutput:
        settings, say = Settings(**fields), partial(announce, patch=cls.hidden.unique_id)
        if settings.strength == 0:
            return io.NodeOutput(switched_off(model, say))
        return io.NodeOutput(Guidance(key, settings, vae, say).patch(model))
