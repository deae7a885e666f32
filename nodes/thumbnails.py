"""Small pictures for the editor's cards, so that a card shows what it speaks of."""

import io
import json
from base64 import b64encode
from typing import Any

from PIL import Image
from torch import Tensor

from ..grow_core.signal.pixels import to_image

CARD, LINE = 224, 88  # pixels: twice what the editor shows, for dense screens


def thumbnail(pixels: Tensor, alpha: Tensor | None, side: int) -> dict[str, Any]:
    """Of (3, H, W) and (H, W), on white. `size` is the whole picture's."""
    height, width = pixels.shape[1:]
    step = max(max(height, width) // (3 * side), 1)
    small = _shares(pixels[:, ::step, ::step])
    if alpha is not None:
        small = 1 - (1 - small) * _shares(alpha[::step, ::step])
    image, file = to_image(small) if small.numel() else Image.new("RGB", (1, 1)), io.BytesIO()
    image.thumbnail((side, side))
    image.save(file, "JPEG", quality=75)
    return {"thumbnail": data_url(file.getvalue(), "jpeg"), "size": [width, height]}


def ui_thumbnail(pixels: Tensor, alpha: Tensor | None, side: int) -> str:
    """An item of `grow_pictures`. It is text, since the host's jobs list counts each dict as an output."""
    return json.dumps(thumbnail(pixels, alpha, side))


def data_url(file: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(file).decode()}"


def _shares(planes: Tensor) -> Tensor:
    return planes.float().nan_to_num().cpu() if planes.is_floating_point() else planes.cpu() / 255
