"""GROW Mark Image."""

from typing import Any

from comfy.model_management import get_torch_device
from comfy_api.latest import io
from torch import Tensor

from ..grow_core import GrowError, Mark, mark_picture, read_through_vae
from ..grow_core.embed.picture import check_markable
from .images import HostVae, colour_copy, each_picture, rescue
from .notices import OFF, Notice, Status, marked, numbered
from .sockets import CATEGORY, key_input, strength_input
from .store import KeyChoice


class GROWMarkImage(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GROWMarkImage",
            display_name="GROW Mark Image",
            category=CATEGORY,
            description="Marks a finished or upscaled picture, and reads the mark back before passing it on.",
            inputs=[
                io.Image.Input("image", tooltip="The finished pictures, after any upscaling or detailing."),
                io.Vae.Input(
                    "vae",
                    optional=True,
                    tooltip="Optional. Marking needs none; with one, the mark is also read back through it.",
                ),
                key_input(),
                strength_input("0 passes the pictures on unmarked."),
            ],
            outputs=[io.Image.Output(tooltip="The marked pictures.")],
        )

    @classmethod
    def execute(cls, image: Tensor, key: KeyChoice, strength: float, vae: Any = None) -> io.NodeOutput:
        with Status() as status:
            if strength == 0:
                status.say(OFF)
                return io.NodeOutput(image, ui=status.ui)
            result = colour_copy(image)
            for index, pixels in enumerate(each_picture(result)):
                try:
                    check_markable(pixels, strength)
                    notice = _mark_in_place(pixels, key.mark(status.say), strength, vae)
                except GrowError as error:
                    raise type(error)(f"{numbered(str(error), index, len(image))} {rescue(image)}") from None
                status.say(Notice(notice.level, numbered(notice.text, index, len(image))))
            return io.NodeOutput(result, ui=status.ui)


def _mark_in_place(pixels: Tensor, mark: Mark, strength: float, vae: Any) -> Notice:
    device = get_torch_device()
    result = mark_picture(pixels, mark, strength, device)
    pixels.copy_(result.pixels)
    text = f"{marked(result.margin)} PSNR {result.psnr:.1f} dB."
    if vae is None:
        return Notice("ok", text)
    if mark.message in read_through_vae(pixels, mark.key, HostVae(vae), device=device).messages:
        return Notice("ok", f"{text} It also reads through the VAE.")
    return Notice("info", f"{text} It reads from the pixels, but not through this VAE.")
