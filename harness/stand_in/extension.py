"""The stand-ins as nodes."""

import time

import torch
from comfy.model_management import throw_exception_if_processing_interrupted
from comfy_api.latest import ComfyExtension, io

from .model import Painter, StandIn
from .painters import PAINTERS, prompt_of
from .text import StandInClip, conditioning
from .vae import stand_in_vae, taef2_vae


def _format_input():
    return io.String.Input("latent_format", default="SD15", tooltip="A name that `formats` knows.")


def _model_inputs():
    return [
        _format_input(),
        io.Combo.Input("sampling", options=["EPS", "FLOW"]),
        io.Float.Input("spread", default=0.0, min=0.0),
    ]


class StandInModel(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        inputs = [io.Latent.Input("latent"), *_model_inputs()]
        return io.Schema("StandInModel", inputs=inputs, outputs=[io.Model.Output()])

    @classmethod
    def execute(cls, latent, **settings):
        return io.NodeOutput(StandIn(latent["samples"], **settings).patcher())


class StandInCheckpoint(io.ComfyNode):
    """Load Checkpoint's outputs, for a model that paints `image`. With no `vae`, the linear one serves."""

    @classmethod
    def define_schema(cls):
        inputs = [io.Image.Input("image"), *_model_inputs(), io.Vae.Input("vae", optional=True)]
        outputs = [io.Model.Output(), io.Clip.Output(), io.Vae.Output()]
        return io.Schema("StandInCheckpoint", inputs=inputs, outputs=outputs)

    @classmethod
    def execute(cls, image, latent_format, vae=None, **settings):
        vae = vae or stand_in_vae(latent_format)
        # One at a time, since a video VAE takes a batch for frames.
        latent = torch.cat([vae.encode(picture[None, ..., : vae.output_channels]) for picture in image])
        return io.NodeOutput(StandIn(latent, latent_format, **settings).patcher(), StandInClip(), vae)


class PainterLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        inputs = [io.Combo.Input("name", options=list(PAINTERS))]
        return io.Schema("PainterLoader", inputs=inputs, outputs=[io.Model.Output()])

    @classmethod
    def execute(cls, name):
        return io.NodeOutput(Painter(name).patcher())


class PainterPrompt(io.ComfyNode):
    """The painter takes the picture's rough colours, and invents the rest."""

    @classmethod
    def define_schema(cls):
        inputs = [io.Image.Input("image")]
        return io.Schema("PainterPrompt", inputs=inputs, outputs=[io.Conditioning.Output()])

    @classmethod
    def execute(cls, image):
        return io.NodeOutput([[prompt_of(image[..., :3].movedim(3, 1)), {}]])


class StandInVAE(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("StandInVAE", inputs=[_format_input()], outputs=[io.Vae.Output()])

    @classmethod
    def execute(cls, latent_format):
        return io.NodeOutput(stand_in_vae(latent_format))


class Taef2Loader(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("Taef2Loader", outputs=[io.Vae.Output()])

    @classmethod
    def execute(cls):
        return io.NodeOutput(taef2_vae())


class StandInConditioning(io.ComfyNode):
    """Empty by default. Perp-Neg divides by the difference of its prompts, so give those a `shift`."""

    @classmethod
    def define_schema(cls):
        inputs = [io.Float.Input("shift", default=0.0, min=-1.0)]
        return io.Schema("StandInConditioning", inputs=inputs, outputs=[io.Conditioning.Output()])

    @classmethod
    def execute(cls, shift):
        return io.NodeOutput(conditioning(shift))


class AlwaysFails(io.ComfyNode):
    """Makes the host write an error report that holds `value`."""

    @classmethod
    def define_schema(cls):
        return io.Schema("AlwaysFails", inputs=[io.AnyType.Input("value")], is_output_node=True)

    @classmethod
    def execute(cls, value):
        raise RuntimeError("This node always fails.")


class Waits(io.ComfyNode):
    """Holds the queue up until it is cancelled."""

    @classmethod
    def define_schema(cls):
        return io.Schema("Waits", inputs=[], is_output_node=True)

    @classmethod
    def execute(cls):
        while True:
            throw_exception_if_processing_interrupted()
            time.sleep(0.02)


class StandIns(ComfyExtension):
    async def get_node_list(self):
        return [
            StandInModel,
            StandInCheckpoint,
            PainterLoader,
            PainterPrompt,
            StandInVAE,
            Taef2Loader,
            StandInConditioning,
            AlwaysFails,
            Waits,
        ]
