"""GROW Mark Image."""

from typing import Any

from comfy.model_management import get_torch_device
from comfy_api.latest import io
from torch import Tensor

from ..grow_core import GrowError, Mark, check_markable, mark_and_record, read_through_vae
from .images import HostVae, colour_of, each_picture, empty_copy, mask_input, with_alpha
from .notices import OFF, Notice, Status, marked, numbered
from .recording import running_origin
from .rescue import HIDDEN, Rescuing
from .sockets import CATEGORY, key_input, strength_input
from .store import KeyChoice


class GROWMarkImage(Rescuing):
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
                    tooltip="Not needed. With one, the node also says whether the mark reads through it.",
                ),
                key_input(),
                strength_input("0 passes the pictures on unmarked."),
                mask_input("The result is then transparent too."),
            ],
            outputs=[io.Image.Output(tooltip="The marked pictures.")],
            hidden=HIDDEN,
        )

    @classmethod
    def execute(
        cls, image: Tensor, key: KeyChoice, strength: float, vae: Any = None, mask: Tensor | None = None
    ) -> io.NodeOutput:
        with Status() as status, cls.rescuing(image, mask, key=key):
            if strength == 0:
                status.say(OFF)
                return io.NodeOutput(with_alpha(image, mask), ui=status.ui)
            result = empty_copy(image, mask)
            for index, (pixels, alpha) in enumerate(each_picture(image, mask)):
                try:
                    check_markable(pixels, strength)
                    notice = _mark_into(result[index], pixels, key.mark(status.say), strength, vae)
                except GrowError as error:
                    raise type(error)(numbered(str(error), index, len(image))) from None
                status.say(Notice(notice.level, numbered(notice.text, index, len(image)), notice.margin))
                status.show(pixels, alpha)
            return io.NodeOutput(result, ui=status.ui)


def _mark_into(picture: Tensor, pixels: Tensor, mark: Mark, strength: float, vae: Any) -> Notice:
    """`picture` is (H, W, C), and has its alpha already."""
    device, alpha = get_torch_device(), picture[..., 3] if picture.shape[2] == 4 else None
    result = mark_and_record(pixels, mark, strength, device, alpha, running_origin(), colour_of(picture))
    text = " ".join([marked(result.margin, mark), *result.notes])
    if vae is None:
        return Notice("ok", text, result.margin)
    if mark.message in read_through_vae(result.pixels, mark.key, HostVae(vae), device=device).messages:
        return Notice("ok", f"{text} It also reads through the VAE.", result.margin)
    return Notice("info", f"{text} It reads from the pixels, but not through this VAE.", result.margin)
