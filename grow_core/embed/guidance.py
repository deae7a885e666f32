"""One sampling run's guidance: grow the mark, hold it, and vouch for the final latent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import GrowError
from .families import Canvas, Family, layout_of
from .mark import MIN_CELLS, Mark, check_strength, too_small
from .writer import READABLE, VOUCHED, Step, descend

GROWN = 0.7  # the share of the mark that the growth phase ends on
NOISE_SHARE = 0.05  # growth moves x0 by at most this share of the step's noise, as RMS
_MOST_TOP_UPS = 7  # small, busy pictures close on their target slowly
_NEAR, _OVER = 0.85, 1.3  # shares of its target between which one more top-up is the last
_STEEP = 6.0  # the ratio of one sigma to the next
_ONLY_ADD = 0.999  # a share under 1 takes nothing back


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


@dataclass(frozen=True)
class Margin:
    """How strongly one latent carries the mark."""

    level: float

    @property
    def ratio(self) -> float:
        """Times the least that reads."""
        return max(0.0, self.level / READABLE)

    @property
    def marked(self) -> bool:
        return self.level >= VOUCHED


class Guide:
    """Lives for one run. `sigmas` are that run's own, as plain numbers, and latents are in model space.

    `mask` is the noise mask, 1 where the sampler paints, shaped to broadcast over the latent.
    """

    def __init__(
        self,
        mark: Mark,
        family: Family,
        settings: Settings,
        sigmas: Sequence[float],
        flow: bool = False,
        mask: Tensor | None = None,
    ) -> None:
        self.mark, self.family, self.settings, self.mask = mark, family, settings, mask
        self.sigmas, self.flow = list(sigmas), flow
        self._tops_up = settings.hold and self.sigmas[-1] <= 0
        self._plans: dict[torch.device, Tensor] = {}

    def correct(self, x0: Tensor, sigma: Tensor) -> Tensor:
        """The corrected prediction. The step is looked up on the device, so nothing waits for it."""
        plan = self._plan(x0.device)
        now = sigma.flatten()[:1].to(x0.device, torch.float32)
        _, share, limit = plan.index_select(0, (plan[1:, 0] >= now).sum()[None])[0]
        change, _ = self._change(x0, share)
        size = change.flatten(1).square().mean(1).sqrt().view(-1, *[1] * (x0.ndim - 1))
        return (x0 + change * (limit / size.clamp(min=1e-12)).clamp(max=1)).to(x0.dtype)

    def finish(self, latent: Tensor) -> Tensor:
        """Tops up the run's result, since samplers, masks and step caches can each undo part of a step."""
        if not self._tops_up:
            return latent
        marked = latent.float()
        for _ in range(_MOST_TOP_UPS):
            change, step = self._change(marked, marked.new_ones(()))
            marked = marked + change
            if ((step.z_score >= _NEAR * step.target) & (step.z_score <= _OVER * step.target)).all():
                break
        return marked.to(latent.dtype)

    def _change(self, latent: Tensor, share: Tensor) -> tuple[Tensor, Step]:
        canvas = Canvas(self.family, latent, None if self.mask is None else self.mask.to(latent.device))
        if self.mask is not None:
            # The kept area may hold more of the mark than the painted area would aim at by itself.
            share = share.clamp(max=_ONLY_ADD)
        step = descend(canvas.view, self.mark, self.settings.strength, share)
        return canvas.change(step.change).nan_to_num(0, 0, 0), step

    def _plan(self, device: torch.device) -> Tensor:
        """(steps, 3): the sigma at which each step begins, its share of the mark, and its limit."""
        if device not in self._plans:
            rows = [
                (self.sigmas[step] * 1.0001, share, self._limit(step, share))
                for step, share in enumerate(shares(self.settings, self.sigmas))
            ]
            self._plans[device] = torch.tensor(rows).to(device)
        return self._plans[device]

    def _limit(self, step: int, share: float) -> float:
        """The most that a step may move x0, as RMS."""
        sigma = self.sigmas[step]
        # Heun also calls the model at the end of a step, and divides the answer by the sigma there.
        # After a steep drop that would multiply a correction, so the top-up makes it instead.
        steep = self._tops_up and 0 < step == len(self.sigmas) - 2 and self.sigmas[step - 1] > _STEEP * sigma
        if share == 0 or (share == 1 and not steep):
            return share * 1e9
        return NOISE_SHARE * (sigma / max(1 - sigma, 1e-3) if self.flow else sigma)


def shares(settings: Settings, sigmas: Sequence[float]) -> list[float]:
    """The share of the mark that each step aims at: rising through the window, then all or nothing."""
    steps = len(sigmas) - 1
    first = min(int(settings.start_percent * steps + 1e-6), steps - 1)
    stop = max(first + 1, math.ceil(settings.end_percent * steps - 1e-6))
    plan = [0.0] * first + [GROWN * (done + 1) / (stop - first) for done in range(stop - first)]
    plan += [float(settings.hold)] * (steps - stop)
    if plan[-1] > 0:
        plan[-1] = 1.0  # the last step only ever holds
    return plan


def measure(latent: Tensor, mark: Mark, family: Family) -> list[Margin]:
    """The margin of each latent of a batch."""
    step = descend(Canvas(family, latent).view, mark, 1.0)
    return [Margin(level) for level in step.z_score.nan_to_num(0, 0, 0).tolist()]


def check_still(shape: Sequence[int]) -> None:
    if len(shape) == 5 and shape[2] > 1:
        raise GrowError("GROW marks still pictures, and this latent is a video. Set its length to 1.")
    if len(shape) not in (4, 5):
        raise GrowError("GROW marks still pictures, and this latent is not one.")


def shortfall(family: Family, shape: Sequence[int], mask: Tensor | None = None) -> str | None:
    """Why sampling this latent cannot leave a marked picture, if that is plain beforehand."""
    layout = layout_of(family, shape)
    cells = layout.cells[0] * layout.cells[1]
    if too_small(*layout.cells):
        side = math.isqrt(MIN_CELLS) * family.downscale * layout.zoom
        return f"The picture is too small to hold a mark: it needs the area of {side}×{side} pixels."
    # The mark grows with the painted area, and the noise with the root of the whole.
    painted = 1.0 if mask is None else min(_painted(mask))
    if painted**2 * cells < 0.6 * MIN_CELLS:
        return f"The mask covers {painted:.0%} of the picture, too little to leave it marked."
    return None


def inherits(source: Tensor, mask: Tensor, mark: Mark, family: Family) -> bool:
    """Whether every picture will still read from the area that inpainting keeps."""
    pairs = zip(measure(source, mark, family), _painted(mask.expand_as(source)), strict=True)
    return all(margin.ratio * (1 - painted) >= 1 for margin, painted in pairs)


def _painted(mask: Tensor) -> list[float]:
    return mask.float().flatten(1).mean(1).tolist()
