"""Grows the mark: steers the noise out of which the model makes its detail, until it spells the message.

With x = alpha · x0 + sigma · noise, a prediction of x0 implies a noise. The loss is the distance of that
noise's carriers from a target with their own sizes and the message's signs. So the picture is another sample
of the same model, and nothing is laid over it.

A correction of x0 acts on a run only through the noise that it leaves in the next x. Euler's step carries it
there exactly, but multistep and two-call samplers extrapolate it, some by hundreds of times. So the guide
takes that part of each step itself: it keeps the sum of its corrections, and shows the model x with them in.
"""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..embed.layout import Layout
from ..embed.mark import Mark, check_strength
from ..embed.verification import READABLE
from ..embed.writer import View, measure
from ..errors import GrowError
from ..format.constants import TILE
from ..signal.resample import resample
from .carriers import Carriers, Direction

HELD = 0.43  # sigma over alpha, down to which `hold` acts. Later noise no longer becomes detail in the band
_STALE = 0.98  # a step settles the noise that it meets, so the next waits until some of that is replaced
_DAMPING = 0.4  # of a step on noise that has had one. Whole steps again and again would sharpen the detail
_PICTURE = (1, 2, 3)  # the dimensions of one picture of a batch
_LEVELS = 32  # about the levels of luma in a unit of latent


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

    def window(self, steps: int) -> range:
        first = min(int(self.start_percent * steps + 1e-6), steps - 1)
        return range(first, max(first + 1, math.ceil(self.end_percent * steps - 1e-6)))


@dataclass(frozen=True)
class Run:
    """What a sampler starts from. Tensors are (B, C, h, w) in model space, on the model's device."""

    source: Tensor
    noise: Tensor
    sigmas: Sequence[float]
    flow: bool = False  # whether alpha is 1 − sigma, and not 1
    painted: Tensor | None = None  # (B, h, w): 0 where inpainting keeps the source
    prompt: str = ""


def noise_loss(coefficients: Tensor, target: Tensor, signs: Tensor) -> Tensor:
    """L = ½ ‖(DCT(noise) − S) ⊙ M‖². M is 1 wherever there is a sign, and S is `target_for`."""
    return ((coefficients - target) * signs).square().sum() / 2


def target_for(coefficients: Tensor, signs: Tensor) -> Tensor:
    """No carrier is pushed beyond its own size, which would make a picture harsher."""
    return coefficients.abs() * signs


def noise_loss_gradient(coefficients: Tensor, signs: Tensor) -> Tensor:
    """∂L/∂coefficients in closed form, since a sampler runs without autograd. A step of 1 reaches S."""
    return (coefficients * signs).clamp_(max=0).mul_(signs).mul_(2)


class Guide:
    """Lives for one run. All of a call is tensor arithmetic, so a GPU never waits."""

    def __init__(self, mark: Mark, direction: Direction, settings: Settings, run: Run) -> None:
        self.mark, self.strength, self.painted = mark, settings.strength, run.painted
        self.shifts, self._bounds = _shifts(mark, direction, run), _bounds(settings, run)
        self._carriers = carriers = Carriers(direction, mark, run.source.shape, self.shifts, run.painted)
        self._flow, self._one = run.flow, run.source.new_ones(())
        self._samples = carriers.confined(torch.ones_like(run.source)).sum(_PICTURE, keepdim=True)

        # A lower strength turns fewer carriers. Turning each part of the way would drain the band.
        generator, shape = torch.Generator().manual_seed(0), carriers.signs.shape
        self._signs = carriers.signs * (torch.rand(shape, generator=generator) < self.strength).to(run.source)
        self._mask = self._signs.abs()
        self._centre = carriers(run.source)  # of x0, less what the model made of the noise
        self._offset = torch.zeros_like(self._centre)  # the corrections so far, as coefficients of noise
        self._turned = torch.zeros_like(self._samples)  # how much of the noise has had its correction
        self._last: tuple[Tensor, Tensor] | None = None  # x0, and the direction of the sampler's own noise

    def predict(self, model: Callable[[Tensor], Tensor], x: Tensor, sigma: Tensor) -> Tensor:
        """One guided call of `model`, which goes from x to x0."""
        sigma, flat = sigma.max(), _still(x)
        alpha = self._alpha(sigma)
        self._fade(flat, alpha, sigma)
        own = self._carriers(flat)
        self._correct(self._with_offset(own, sigma).addcmul_(self._centre, alpha, value=-1), sigma)
        shown = flat.addcmul(self._carriers.adjoint(self._offset), sigma)
        x0 = model(shown.view_as(x).to(x.dtype))
        self._remember(flat, self._with_offset(own, sigma), _still(x0), alpha)
        return x0

    def unfinished(self, latent: Tensor, last_sigma: float) -> Tensor:
        """What to add to a run's result, x over alpha, so that the noise left in it holds the corrections."""
        alpha = self._alpha(sigma := last_sigma * self._one)
        self._fade(alpha * _still(latent), alpha, sigma)
        return (sigma / alpha * self._carriers.adjoint(self._offset)).view_as(latent)

    def _alpha(self, sigma: Tensor) -> Tensor:
        return 1 - sigma if self._flow else self._one

    def _with_offset(self, coefficients: Tensor, sigma: Tensor) -> Tensor:
        return coefficients.addcmul(self._carriers.within(self._offset), sigma)

    def _correct(self, noise: Tensor, sigma: Tensor) -> None:
        """`noise` is sigma times the coefficients of the implied noise."""
        gradient = noise_loss_gradient(noise, self._signs)
        if not self._carriers.whole:
            # A part of a tile takes only a part of a step, and would lose power. This longer one keeps it.
            reached = gradient * self._carriers.within(gradient)
            gradient *= self._carriers.by_tile(gradient.square()) / self._carriers.by_tile(reached)
        due = (sigma.clamp(*self._bounds) == sigma) & (self._turned < _STALE)
        step = self._one.addcmul(self._turned, self._turned, value=-_DAMPING).mul_(due)
        self._offset.addcdiv_(gradient.mul_(step).nan_to_num_(0, 0, 0), sigma, value=-1)
        self._turned.masked_fill_(due, 1)

    def _fade(self, x: Tensor, alpha: Tensor, sigma: Tensor) -> None:
        """Ancestral and SDE samplers put fresh noise in place of some of the old, corrections and all."""
        if self._last is not None:
            x0, direction = self._last
            noise = self._carriers.confined(x.addcmul(x0, alpha, value=-1)).div_(sigma)
            old = _dot(noise, direction)
            fresh = _dot(noise, noise).addcmul_(old, old, value=-1)
            kept = self._one.addcdiv(fresh, self._samples, value=-1).sqrt_().nan_to_num_(0)
            self._offset *= kept
            self._turned *= kept

    def _remember(self, x: Tensor, shown: Tensor, x0: Tensor, alpha: Tensor) -> None:
        """`shown` is the coefficients of the x that the model saw."""
        own = self._carriers.confined(x.addcmul(x0, alpha, value=-1))
        self._last = x0, own.div_(torch.linalg.vector_norm(own, dim=_PICTURE, keepdim=True))
        predicted = self._carriers(x0)
        noise = shown.addcmul_(predicted, alpha, value=-1).mul_(self._mask)
        # Turning the noise about the whole x0 would, once detail has formed, push that detail further.
        made = (_dot(predicted, noise) / _dot(noise, noise)).clamp_(min=0)
        self._centre = predicted.addcmul_(noise, made, value=-1)


def _still(latent: Tensor) -> Tensor:
    """(B, C, h, w) in float32. Some families give a still picture a dimension for its one frame."""
    return (latent[:, :, 0] if latent.ndim == 5 else latent).float()


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(_PICTURE, keepdim=True)


def _bounds(settings: Settings, run: Run) -> tuple[float, float]:
    """The sigmas between which a call corrects. Samplers call at other sigmas than the schedule's too."""
    window = settings.window(len(run.sigmas) - 1)
    low, held = run.sigmas[window.stop], HELD / (1 + HELD) if run.flow else HELD
    high = 1.0001 * run.sigmas[window.start] if window.start else math.inf
    return 1.0001 * (min(low, held) if settings.hold else low), high


def _shifts(mark: Mark, direction: Direction, run: Run) -> Tensor:
    """(B, 1): where the source holds the key's mark already, as after a base sampler. Or else at random.

    The prompt counts, so that variants of one seed lie apart on the tile, and can be told apart when worn.
    """
    layout, device = Layout.of(run.source.shape, direction.downscale), run.source.device
    plane = direction.to(device).plane(run.source.nan_to_num(0, 0, 0))[:, 0]
    luma = _LEVELS * resample(plane, layout.fine, direction.cells * layout.cell / 2 / direction.downscale)
    held = measure(View(luma, luma.new_ones(len(luma), *layout.cells), layout.octave), mark)
    seeds = (run.noise.flatten(1)[:, :64] > 0).cpu().numpy()
    drawn = [[zlib.crc32(seed.tobytes() + run.prompt.encode()) % TILE**2] for seed in seeds]
    present = held.scores.totals.amax(1, keepdim=True) > READABLE - 2
    return held.projection.shift.where(present, torch.tensor(drawn, device=device))
