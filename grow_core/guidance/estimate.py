"""Guidance for SD and SDXL when their VAE is not connected."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..embed.layout import Layout
from ..embed.mark import Mark
from ..embed.masking import just_noticeable
from ..embed.verification import DEPENDABLE, FAINT, READABLE
from ..embed.writer import View, descend, measure
from ..format.constants import CELL, CODED_BITS, TILE
from ..signal.resample import resample
from .carriers import Direction
from .finish import NOT_FINITE, Outcome, grown_share
from .growth import Guide
from .network import CHANNELS, load_adapter
from .probes import band_noise
from .routes import confined

_TOP_UPS = 4


@dataclass(frozen=True)
class EstimateFinisher:
    """A shipped network stands in for the VAE."""

    network: str
    channels = (CHANNELS,)

    @property
    def direction(self) -> Direction:
        generator = torch.Generator().manual_seed(0)
        change, latent = band_noise((1, TILE, TILE), generator), torch.zeros(1, CHANNELS, TILE, TILE)
        return Direction.fitted(
            change, load_adapter(self.network, latent.device).change(latent, change), CELL
        )

    @torch.no_grad()
    def finish(self, latent: Tensor, guide: Guide) -> tuple[Tensor, list[Outcome]]:
        adapter, marked = load_adapter(self.network, latent.device), latent.float()
        for _ in range(_TOP_UPS):
            change = descend(self._view(marked, guide.painted), guide.mark, guide.strength)
            marked = marked + confined(adapter.change(marked, change), guide.painted)
        shares = grown_share(self._view(latent.float()), self._view(marked), guide.mark, guide.shifts)
        outcomes = zip(self.check(marked, guide.mark), shares, strict=True)
        return marked.to(latent.dtype), [outcome.with_growth(share) for outcome, share in outcomes]

    @torch.no_grad()
    def check(self, latent: Tensor, mark: Mark) -> list[Outcome]:
        bits = measure(self._view(latent.float()), mark).projections[:, :CODED_BITS]
        z_scores = (bits.sum(1) / bits.norm(dim=1)).nan_to_num(0, 0, 0).clamp(min=0).tolist()
        luma = load_adapter(self.network, latent.device).luma(latent.float())
        greys = resample(luma, Layout.of(latent.shape, CELL).pixels, lobes=2)
        return [_estimate(*parts) for parts in zip(greys, z_scores, strict=True)]

    def _view(self, latent: Tensor, painted: Tensor | None = None) -> View:
        """The writer may add to what grew, and never takes it back."""
        layout, luma = Layout.of(latent.shape, CELL), load_adapter(self.network, latent.device).luma(latent)
        luma = resample(luma, layout.fine, layout.cell / CELL, lobes=2)
        view = View(luma, just_noticeable(luma), layout.octave, whole=False)
        if painted is None:
            return view
        return view.confined(resample(painted.to(luma), layout.cells, layout.cell / CELL, lobes=1))


def _estimate(grey: Tensor, z_score: float) -> Outcome:
    if not grey.isfinite().all():
        return Outcome(0.0, NOT_FINITE, estimated=True)
    picture = grey.clamp(0, 255).byte().expand(3, -1, -1)
    return Outcome(z_score / READABLE, None if z_score >= DEPENDABLE else FAINT, True, picture)
