"""GROW Model Patch."""

from typing import Any

from comfy_api.latest import io

from ..grow_core import Settings
from .notices import OFF, announce
from .sockets import CATEGORY, guidance_inputs
from .store import KeyChoice
from .wrapper import Guidance, family_of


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
        )

    @classmethod
    def execute(cls, model: Any, key: KeyChoice, **fields: Any) -> io.NodeOutput:
        settings = Settings(**fields)
        if settings.strength == 0:
            announce(OFF)
            return io.NodeOutput(model)
        return io.NodeOutput(Guidance(key, settings, family_of(model), announce).patch(model))
