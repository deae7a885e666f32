"""Reads through any VAE: put the picture back on its grid, encode once, and score the latent's brightness."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..format.code import Floats
from ..format.constants import CELL, CODED_BITS, MAX_CELLS
from ..format.pattern import Pattern
from ..signal.frame import Frame
from ..signal.geometry import Box, Geometry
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
    evidence = geometry.sign * evidence.cpu()
    return Projection(evidence, pattern)(evidence)[0, :CODED_BITS].numpy()


def _on_grid(frame: Frame, geometry: Geometry) -> Tensor:
    """(3, H, W) in levels, at CELL pixels a cell, with cell edges on multiples of CELL."""
    box = Box(0, 0, frame.width, frame.height)
    centre = geometry.cells(box.centre)
    reach = (Box.around(geometry.cells(box.corners)).size / 2).clip(max=0.75 * MAX_CELLS)
    corner = centre - reach
    # A shift found to within a pixel of the picture's own corner is that corner.
    start = np.where(np.abs(corner.round() - corner) < 1 / CELL, corner, corner.round())
    counts = (2 * reach / _BLOCK).round().clip(1) * _BLOCK
    to_unit = np.diag([2 / frame.width, 2 / frame.height, 1]) @ np.linalg.inv(geometry.matrix)
    shape = (int(counts[1]) * CELL, int(counts[0]) * CELL)
    grid = Geometry(to_unit, 0).grid(Box(*start, *start + counts), shape).permute(1, 2, 0) - 1
    source = frame.sampled(frame.rgb, geometry.cell(box.centre) / CELL)
    inside = 1 - 1 / torch.tensor([source.shape[2], source.shape[1]])
    grid = grid.clamp(-inside, inside).to(source.device)
    return F.grid_sample(source[None], grid[None], align_corners=False)[0].clamp(0, 255)


def _brightness(latent: Tensor, target: Tensor) -> Tensor:
    """The mix of channels that best gives the picture's detail. Fitting it makes every VAE's scale alike."""
    detail = (latent - blur(latent, 4)).flatten(1).cpu()
    wanted = (target - blur(target, 4)).flatten().cpu()
    gram = detail @ detail.T
    weights = torch.linalg.solve(gram + torch.diag(gram.diagonal() * 1e-3 + 1e-9), detail @ wanted)
    return (latent * weights.to(latent.device)[:, None, None]).sum(0)
