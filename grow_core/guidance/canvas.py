"""Lays the pattern's cells on a latent."""

from torch import Tensor

from ..embed.layout import Layout
from ..embed.masking import just_noticeable
from ..embed.writer import View
from ..format.constants import CELL
from ..signal.resample import resample
from .adapter import Adapter


class LatentCanvas:
    """A batch of model-space latents, as the writer sees and changes it.

    `painted` is (B, h, w) on the latent's grid: 1 where the sampler paints, and 0 where it keeps.
    """

    def __init__(self, adapter: Adapter, latent: Tensor, painted: Tensor | None = None) -> None:
        self.shape, self.painted, self.downscale = latent.shape, painted, adapter.downscale
        self.layout = Layout.of(latent.shape, adapter.downscale)
        self.preview = adapter(latent.float().flatten(1, -3))

    def view(self) -> View:
        layout, luma = self.layout, self.preview.luma
        luma = resample(luma, layout.fine, layout.cell / 2 * luma.shape[1] / layout.pixels[0], lobes=2)
        view = View(luma, just_noticeable(luma), layout.octave)
        if self.painted is None:
            return view
        return view.confined(resample(self.painted, layout.cells, layout.cell / self.downscale, lobes=1))

    def change(self, luma: Tensor) -> Tensor:
        """The change of the latent, in float32, that gives a change of luma on `cells` or `fine`."""
        pitch, (height, width) = min(self.downscale, CELL), self.layout.pixels
        luma = resample(luma, (height // pitch, width // pitch), pitch / self.layout.pitch_of(luma.shape))
        return confined(self.preview.direction(luma), self.painted).nan_to_num(0, 0, 0).reshape(self.shape)


def confined(change: Tensor, painted: Tensor | None) -> Tensor:
    """A (B, C, h, w) change, less what falls on the area that inpainting keeps."""
    return change if painted is None else change * (painted[:, None] > 0)
