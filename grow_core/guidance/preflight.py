"""What can be known of a sampling run before its first step."""

import math
from collections.abc import Sequence

from torch import Tensor

from ..embed.layout import Layout
from ..embed.mark import MIN_CELLS, Mark, too_small
from ..errors import GrowError
from ..format.constants import CELL
from .finish import Finisher
from .profile import INSTEAD


def check_latent(shape: Sequence[int], channels: Sequence[int]) -> None:
    """`channels` are the dimensions between batch and height that the VAE gives a still picture."""
    if len(shape) == 5 and shape[2] > 1:
        raise GrowError(
            f"This latent has {shape[2]} frames or layers, and GROW guides only single still pictures. "
            "For a still, set its length to 1. For a clip, sample without GROW, and put GROW Mark Video "
            f"after VAE Decode. For layers: {INSTEAD}"
        )
    if len(shape) not in (4, 5):
        raise GrowError("GROW marks still pictures, and this latent is not one.")
    if shape[1] != channels[0]:
        raise GrowError(
            "The connected VAE does not belong to this model. Connect the one that VAE Decode uses."
        )


def shortfall(shape: Sequence[int], downscale: int, painted: Tensor | None = None) -> str | None:
    """Why sampling this latent cannot leave a marked picture, if that is plain beforehand."""
    rows, columns = Layout.of(shape, downscale).cells
    if too_small(rows, columns):
        side = math.isqrt(MIN_CELLS) * CELL
        return f"The picture is too small to hold a mark: it needs the area of {side}×{side} pixels."
    # The mark grows with the painted area, and the noise with the root of the whole.
    share = 1.0 if painted is None else min(_shares(painted))
    if share**2 * rows * columns < 0.6 * MIN_CELLS:
        return f"The mask covers {share:.0%} of the picture, too little to leave it marked."
    return None


def inherits(source: Tensor, painted: Tensor, mark: Mark, finisher: Finisher) -> bool:
    """Whether every picture will still read from the area that inpainting keeps."""
    pairs = zip(finisher.check(source, mark), _shares(painted), strict=True)
    return all(outcome.margin * (1 - share) >= 1 for outcome, share in pairs)


def _shares(painted: Tensor) -> list[float]:
    return painted.mean((1, 2)).tolist()
