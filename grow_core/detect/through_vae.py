"""Reads through any VAE: put the picture back on its grid, encode once, and score the latent's brightness."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..format.code import Floats
from ..format.constants import CELL, CODED_BITS, MAX_CELLS
from ..format.pattern import Pattern
from ..signal.frame import Frame
from ..signal.geometry import Geometry
from ..signal.projection import Projection
from ..signal.resample import blur, resample
from ..signal.whitening import luma, score
from ..vae import Vae

_BLOCK = 4  # cells: the coarsest VAE's sample


def read_through(vae: Vae, frame: Frame, geometry: Geometry, pattern: Pattern) -> Floats:
    pixels = _on_grid(frame, geometry)
    latent = vae.encode(pixels[None] / 255)[0].to(pixels.device, torch.float32).flatten(0, -3)
    if len(latent) == 128 and latent.shape[1] * 16 == pixels.shape[1]:
        latent = F.pixel_shuffle(latent, 2)  # Flux 2 packs 2×2 samples into channels
    plane = _brightness(
        latent.nan_to_num(0, 0, 0), resample(luma(pixels), (latent.shape[1], latent.shape[2]))
    )
    cells = (pixels.shape[1] // CELL, pixels.shape[2] // CELL)
    evidence = resample(score(resample(plane[None], (2 * cells[0], 2 * cells[1]))), cells)
    # The latent may show the pilot better than the pixels did, so it settles the whole-cell shift.
    return Projection(evidence, pattern)(evidence)[0, :CODED_BITS].cpu().numpy()


def _on_grid(frame: Frame, geometry: Geometry) -> Tensor:
    """(3, H, W) in levels, at CELL pixels a cell, with cell edges on multiples of CELL."""
    device = frame.rgb.device
    half = torch.tensor([frame.width / 2, frame.height / 2], device=device)
    reach = (geometry.matrix.abs() @ half).clamp(max=0.75 * MAX_CELLS)
    start = (geometry.shift - reach).round()
    counts = [max(1, round(2 * extent / _BLOCK)) * _BLOCK * CELL for extent in reach.tolist()]
    # A shift found to within a pixel of the picture's own corner is that corner.
    slip = start - (geometry.shift - reach)
    start = start - slip * (slip.abs() < 1 / CELL)
    x, y = ((torch.arange(count, device=device) + 0.5) / CELL for count in counts)
    places = torch.stack(torch.meshgrid(x, y, indexing="xy"), 2) + (start - geometry.shift)
    grid = places @ torch.linalg.inv(geometry.matrix.cpu()).T.to(device) / half
    source = frame.sampled(frame.rgb, geometry.cell / CELL)
    inside = 1 - 1 / torch.tensor([source.shape[2], source.shape[1]], device=device)
    return F.grid_sample(source[None], grid.clamp(-inside, inside)[None], align_corners=False)[0].clamp(
        0, 255
    )


def _brightness(latent: Tensor, target: Tensor) -> Tensor:
    """The mix of channels that best gives the picture's detail. Fitting it makes every VAE's scale alike."""
    detail = (latent - blur(latent, 4)).flatten(1).cpu()
    wanted = (target - blur(target, 4)).flatten().cpu()
    gram = detail @ detail.T
    weights = torch.linalg.solve(gram + torch.diag(gram.diagonal() * 1e-3 + 1e-9), detail @ wanted)
    return (latent * weights.to(latent.device)[:, None, None]).sum(0)
