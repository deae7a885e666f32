"""After the last step: brings the mark up to its target, and says how each picture ended."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from ...format.constants import CODED_BITS
from ...signal.resample import resample
from ...vae import Autoencoder
from ..mark import Mark
from ..pixel_writer import PixelWriter
from ..verification import DEPENDABLE, FAINT, READABLE, verify
from ..writer import descend
from .adapter import Adapter
from .canvas import LatentCanvas, confined
from .distortion import distortion
from .guidance import Guide
from .network_adapter import CHANNELS, Networks
from .profile import Profile

AIM = 0.95  # of the pixel writer's target: with a decoder's grain in it, this much lasts as well
PASSES = 4  # of the VAE for a picture, unless it is still short of its target
_MOST_PASSES = 6
_NEAR, _ENOUGH = 0.04, 0.9  # of the way to the target: the error that is let be, and the least to stop at
_NOTHING = 0.5  # a change of z-score that is not worth a pass
_TOP_UPS = 4
_NOT_FINITE = "It has NaN or infinite values. Try the model or the VAE in a higher precision."
_TOO_VISIBLE = "A mark strong enough to read would have shown, so it was left out."


@dataclass(frozen=True)
class Outcome:
    margin: float  # times the least that reads
    problem: str | None = None  # why the picture cannot be called marked, for the user
    estimated: bool = False  # from the latent, not read from pixels
    picture: Tensor | None = None  # (3 or 4, H, W) bytes: as it will be saved, or in grey if estimated


class Finisher(Protocol):
    """Latents are in model space."""

    @property
    def adapter(self) -> Adapter:
        """For growth."""

    @property
    def growth(self) -> float: ...

    @property
    def channels(self) -> tuple[int, ...]: ...

    def finish(self, latent: Tensor, guide: Guide) -> tuple[Tensor, list[Outcome]]: ...

    def check(self, latent: Tensor, mark: Mark) -> list[Outcome]: ...


@dataclass(frozen=True)
class VaeFinisher:
    """Works on decoded pixels. A batch is decoded whole, as VAE Decode will: some decoders mix its frames."""

    vae: Autoencoder
    profile: Profile

    @property
    def adapter(self) -> Adapter:
        return self.profile.adapter

    @property
    def growth(self) -> float:
        return self.profile.growth

    @property
    def channels(self) -> tuple[int, ...]:
        return self.profile.channels

    @torch.no_grad()
    def finish(self, latent: Tensor, guide: Guide) -> tuple[Tensor, list[Outcome]]:
        if self.profile.finish.route.passes:  # the encoder writes what the adapter did with far less error
            latent = guide.retracted(latent)
        pictures = self.vae.decode(latent)
        areas = [None] * len(latent) if guide.painted is None else guide.painted
        searches = [
            _LineSearch(self, *parts, guide.mark, guide.strength)
            for parts in zip(latent.split(1), pictures, areas, strict=True)
        ]
        passes = 1 + self.profile.finish.route.passes
        while any(search.goes_on(passes) for search in searches):
            tried = torch.cat([search.next() for search in searches])
            for search, *point in zip(searches, tried.split(1), self.vae.decode(tried), strict=True):
                search.take(*point)
            passes += 1
        latents, outcomes = zip(*(search.result() for search in searches), strict=True)
        return torch.cat(latents), list(outcomes)

    @torch.no_grad()
    def check(self, latent: Tensor, mark: Mark) -> list[Outcome]:
        return [_read_back(picture, mark) for picture in self.vae.decode(latent)]


@dataclass(frozen=True)
class _Point:
    latent: Tensor
    picture: Tensor
    progress: float = 0.0  # towards the target
    plainness: float = 0.0  # as a share of the ceiling


class _LineSearch:
    """Scales one picture's change of latent until the decoded picture holds what the pixel writer wants."""

    def __init__(
        self,
        finisher: VaeFinisher,
        latent: Tensor,
        picture: Tensor,
        painted: Tensor | None,
        mark: Mark,
        strength: float,
    ) -> None:
        self.finisher, self.mark, self.strength = finisher, mark, AIM * strength
        self.painted = None if painted is None else painted[None]
        self.start = self.last = self.best = _Point(latent, picture)
        self.change: Tensor | None = None
        self.too_plain = False
        if picture.isfinite().all():
            self.writer = PixelWriter(picture[:3], picture.device, _region(picture, painted))
            self.solution = self.writer.solve(mark, self.strength)
            if (self.solution.after.projections - self.solution.before.projections).norm() > _NOTHING:
                self.change = self._routed(self.solution.change)

    def goes_on(self, passes: int) -> bool:
        if self.change is None or passes >= _MOST_PASSES:
            return False
        if self.last is self.start:
            return True
        return abs(self._factor() - 1) > _NEAR and (passes < PASSES or self.best.progress < _ENOUGH)

    def next(self) -> Tensor:
        """The latent to decode next."""
        latent = self.start.latent
        if self.change is None:
            return latent
        if self.last is not self.start:
            self.change = self._factor() * self.change + self._remainder()
        return (latent + self.change).to(latent.dtype)

    def take(self, latent: Tensor, picture: Tensor) -> None:
        if self.change is None or not picture.isfinite().all():
            self.change = None
            return
        progress = self.writer.progress(picture[:3], self.solution, self.mark)
        plainness = distortion(self.start.picture[:3], picture[:3]).share / max(1.0, self.strength) ** 2
        self.last = _Point(latent, picture, progress, plainness)
        self.too_plain = plainness > 0.9 * min(1, progress)
        if plainness <= 1 and abs(progress - 1) < abs(self.best.progress - 1):
            self.best = self.last

    def result(self) -> tuple[Tensor, Outcome]:
        outcome = _read_back(self.best.picture, self.mark)
        if outcome.problem and self.too_plain:  # a change that shows and does not read serves nobody
            return self.start.latent, Outcome(_read_back(self.start.picture, self.mark).margin, _TOO_VISIBLE)
        return self.best.latent, outcome

    def _factor(self) -> float:
        """The secant's, kept under the ceiling."""
        return 1 / max(self.last.progress, self.last.plainness / 0.95, 0.4)

    def _remainder(self) -> Tensor | float:
        """What scaling cannot mend, such as uneven bits, if the route costs no pass."""
        if self.finisher.profile.finish.route.passes or self.last.plainness > self.last.progress:
            return 0.0
        scaled = self.start.picture[:3].lerp(self.last.picture[:3], self._factor())
        return self._routed(self.writer.step_from(scaled, self.mark, self.strength).change)

    def _routed(self, change: Tensor) -> Tensor:
        trial, latent = self.finisher.profile.finish, self.start.latent
        moved = trial.route(self.finisher.vae, latent, self.start.picture, change) / trial.gain
        return confined(moved.flatten(1, -3), self.painted).view_as(latent)


def _region(picture: Tensor, painted: Tensor | None) -> Tensor | None:
    """(H, W): what is painted and shows."""
    shown = picture[3] if len(picture) > 3 and picture[3].min() < 0.5 else None
    if painted is None or shown is None:
        return shown if painted is None else painted
    return shown * torch.nn.functional.interpolate(painted[None, None], shown.shape)[0, 0]


def _read_back(picture: Tensor, mark: Mark) -> Outcome:
    if not picture.isfinite().all():
        return Outcome(0.0, _NOT_FINITE)
    saved = (255 * picture).clamp(0, 255).byte()  # Save Image truncates
    result = verify(saved[:3], mark, saved[3] / 255 if len(saved) > 3 else None)
    return Outcome(result.margin, result.problem, picture=saved)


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
            marked = marked + canvas.change(descend(canvas.view(), guide.mark, guide.strength).change)
        return marked.to(latent.dtype), self.check(marked, guide.mark)

    @torch.no_grad()
    def check(self, latent: Tensor, mark: Mark) -> list[Outcome]:
        canvas = LatentCanvas(self.networks.fine, latent)
        bits = descend(canvas.view(), mark, 1.0).projections[:, :CODED_BITS]
        z_scores = (bits.sum(1) / bits.norm(dim=1)).nan_to_num(0, 0, 0).clamp(min=0).tolist()
        greys = resample(canvas.preview.luma, canvas.layout.pixels, lobes=2)
        return [_estimate(*parts) for parts in zip(greys, z_scores, strict=True)]


def _estimate(grey: Tensor, z_score: float) -> Outcome:
    if not grey.isfinite().all():
        return Outcome(0.0, _NOT_FINITE, estimated=True)
    picture = grey.clamp(0, 255).byte().expand(3, -1, -1)
    return Outcome(z_score / READABLE, None if z_score >= DEPENDABLE else FAINT, True, picture)
