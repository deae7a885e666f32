"""One sampling run's guidance: grow the mark in the predicted x0, and hold it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..embed.mark import Mark, check_strength
from ..embed.writer import descend
from ..errors import GrowError
from .adapter import Adapter
from .canvas import LatentCanvas

GROWN = 0.8  # the share of the mark that sampling grows and holds; the finish adds the rest more exactly
NOISE_SHARE = 0.05  # growth moves x0 by at most this share of the step's noise, as RMS


@dataclass(frozen=True)
class Settings:
    strength: float = 1.0
    start_percent: float = 0.0
    end_percent: float = 0.5
    hold: bool = True

    def __post_init__(self) -> None:
        check_strength(self.strength)
        if not 0 <= self.start_percent < self.end_percent <= 1:
            raise GrowError("start_percent must be below end_percent, and both between 0 and 1.")


class Guide:
    """Lives for one run. `sigmas` are that run's own, as plain numbers, and latents are in model space.

    `painted` is as for `LatentCanvas`, and `growth` scales all that is grown.
    """

    def __init__(
        self,
        mark: Mark,
        adapter: Adapter,
        settings: Settings,
        sigmas: Sequence[float],
        flow: bool = False,
        painted: Tensor | None = None,
        growth: float = 1.0,
    ) -> None:
        self.mark, self.adapter, self.strength, self.painted = mark, adapter, settings.strength, painted
        plan = shares(settings, len(sigmas) - 1)
        self.finishes = plan[-1] > 0 and sigmas[-1] <= 0 and settings.strength > 0
        if self.finishes:
            # The finish takes the last step's place. Heun also calls the model at the end of a step, and
            # divides by the sigma there, which after a steep drop would multiply a correction.
            plan[-1] = 0.0
        limits = [_limit(sigma, share, flow) for sigma, share in zip(sigmas, plan, strict=False)]
        self._plan = torch.tensor([[GROWN * growth * share for share in plan], limits])
        self._starts = 1.0001 * torch.tensor(sigmas[1:-1])  # where each step but the first begins
        self._added: Tensor | None = None

    def correct(self, x0: Tensor, sigma: Tensor) -> Tensor:
        """The corrected prediction. The step is looked up on the device, so nothing waits for it."""
        if self._plan.device != x0.device:
            self._plan, self._starts = self._plan.to(x0.device), self._starts.to(x0.device)
        step = (self._starts >= sigma.max()).sum(0, keepdim=True)
        share, limit = self._plan.index_select(1, step)
        canvas = LatentCanvas(self.adapter, x0, self.painted)
        change = canvas.change(descend(canvas.view(), self.mark, self.strength, share))
        size = torch.linalg.vector_norm(change, dim=tuple(range(1, x0.ndim)), keepdim=True)
        change = change * (limit * math.sqrt(x0.shape[1:].numel()) / size.clamp(min=1e-12)).clamp(max=1)
        self._added = change if self._added is None else self._added + change
        return (x0 + change).to(x0.dtype)

    def retracted(self, latent: Tensor) -> Tensor:
        """Less whatever of the corrections is still in it as it was added. What the model reworked stays."""
        if self._added is None:
            return latent
        added, axes = self._added.to(latent), tuple(range(1, latent.ndim))
        likeness = ((latent - latent.mean((-2, -1), keepdim=True)) * added).sum(axes, keepdim=True)
        share = (likeness / added.square().sum(axes, keepdim=True)).nan_to_num(0, 0, 0)
        return latent - added * share.clamp(min=0)


def shares(settings: Settings, steps: int) -> list[float]:
    """How much of its growth each step aims at: rising through the window, then all or nothing."""
    first = min(int(settings.start_percent * steps + 1e-6), steps - 1)
    stop = max(first + 1, math.ceil(settings.end_percent * steps - 1e-6))
    rising = [(done + 1) / (stop - first) for done in range(stop - first)]
    return [0.0] * first + rising + [float(settings.hold)] * (steps - stop)


def _limit(sigma: float, share: float, flow: bool) -> float:
    """The most that a step may move x0, as RMS."""
    if share in (0, 1):
        return share * 1e9
    return NOISE_SHARE * (sigma / max(1 - sigma, 1e-3) if flow else sigma)
