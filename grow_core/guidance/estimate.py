"""The finish for SD and SDXL when their VAE is not connected."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..embed.mark import Mark
from ..embed.verification import DEPENDABLE, FAINT, READABLE
from ..embed.writer import descend, measure
from ..format.constants import CODED_BITS
from ..signal.resample import resample
from .adapter import Adapter
from .canvas import LatentCanvas
from .finish import NOT_FINITE, Outcome
from .growth import Guide
from .network_adapter import CHANNELS, Networks

_TOP_UPS = 4


@dataclass(frozen=True)
class EstimateFinisher:
    """With no VAE, a shipped network stands in for it to the end."""

    networks: Networks
    growth = 1.0
    channels = (CHANNELS,)

    @property
    def adapter(self) -> Adapter:
        return self.networks.quick

    @torch.no_grad()
    def finish(self, latent: Tensor, guide: Guide) -> tuple[Tensor, list[Outcome]]:
        marked = latent.float()
        for _ in range(_TOP_UPS):
            canvas = LatentCanvas(self.networks.fine, marked, guide.painted)
            marked = marked + canvas.change(descend(canvas.view(), guide.mark, guide.strength))
        return marked.to(latent.dtype), self.check(marked, guide.mark)

    @torch.no_grad()
    def check(self, latent: Tensor, mark: Mark) -> list[Outcome]:
        canvas = LatentCanvas(self.networks.fine, latent)
        bits = measure(canvas.view(), mark).projections[:, :CODED_BITS]
        z_scores = (bits.sum(1) / bits.norm(dim=1)).nan_to_num(0, 0, 0).clamp(min=0).tolist()
        greys = resample(canvas.preview.luma, canvas.layout.pixels, lobes=2)
        return [_estimate(*parts) for parts in zip(greys, z_scores, strict=True)]


def _estimate(grey: Tensor, z_score: float) -> Outcome:
    if not grey.isfinite().all():
        return Outcome(0.0, NOT_FINITE, estimated=True)
    picture = grey.clamp(0, 255).byte().expand(3, -1, -1)
    return Outcome(z_score / READABLE, None if z_score >= DEPENDABLE else FAINT, True, picture)
