"""Scales one picture's change of latent until its decode holds what the pixel writer wants."""

from dataclasses import dataclass

from torch import Tensor

from ..embed.pixel_writer import PixelWriter
from ..vae import Autoencoder
from .distortion import distortion
from .growth import Guide
from .profile import Profile
from .routes import confined

PASSES = 4  # of the VAE for a picture, unless it is still short of its target
_MOST_PASSES = 6
_NEAR = 0.04  # of the way to the target: the error that is let be
_ENOUGH = (0.87, 0.7)  # of the payload's target and the pilot's. Only a picture with less takes more passes
_FAINT = 0.65  # of the way, under which a mark that has met the ceiling may not read
_SATURATION = 1.3  # evidence grows more slowly than the change, since the change brings grain of its own
_NOTHING = 0.5  # a change of z-score that is not worth a pass


@dataclass(frozen=True)
class Point:
    latent: Tensor
    picture: Tensor
    progress: float = 0.0  # towards the target
    plainness: float = 0.0  # as a share of the ceiling
    enough: bool = False


class LineSearch:
    """Ask `next` for a latent, and give `take` its decode, while it `goes_on`. Then `best` is the result."""

    def __init__(
        self,
        vae: Autoencoder,
        profile: Profile,
        latent: Tensor,
        picture: Tensor,
        painted: Tensor | None,
        guide: Guide,
    ) -> None:
        self.vae, self.route, self.mark, self.strength = vae, profile.route, guide.mark, guide.strength
        self.painted = None if painted is None else painted[None]
        self.start = self.last = self.best = Point(latent, picture)
        self.change: Tensor | None = None
        self.too_plain = False
        self._damping: Tensor | float = 1.0
        if picture.isfinite().all():
            alpha = picture[3] if len(picture) > 3 and picture[3].min() < 0.5 else None
            self.writer = PixelWriter(picture[:3], picture.device, alpha, painted)
            self.solution = self.writer.solve(self.mark, self.strength, self.route.shaping)
            self.gain = profile.gain(self.writer.view)
            if (self.solution.after.projections - self.solution.before.projections).norm() > _NOTHING:
                self.change = self._routed(self.solution.change)

    def goes_on(self, passes: int) -> bool:
        if self.change is None or passes >= _MOST_PASSES:
            return False
        if self.last is self.start:
            return True
        return abs(self._factor() - 1) > _NEAR and (passes < PASSES or not self.best.enough)

    def next(self) -> Tensor:
        """The latent to decode next."""
        latent = self.start.latent
        if self.change is None:
            return latent
        if self.last is not self.start:
            self.change = self._factor() * self._damping * self.change + self._remainder()
        return (latent + self.change).to(latent.dtype)

    def take(self, latent: Tensor, picture: Tensor) -> None:
        if self.change is None or not picture.isfinite().all():
            self.change = None
            return
        now = self.writer.version(picture[:3], self.solution)
        progress, totals = self.solution.progress(now), self.solution.after.scores.totals
        enough = bool((now.scores.totals >= totals * totals.new_tensor(_ENOUGH)).all())
        seen, allowed = distortion(self.start.picture[:3], picture[:3]), max(1.0, self.strength) ** 2
        plainness = seen.share / allowed
        self.last = Point(latent, picture, progress, plainness, enough)
        self.too_plain = plainness > 0.9 * min(1, progress)
        self._damping = 1.0
        if 0 < progress < _FAINT * plainness:  # a few blotches must not cost the whole picture its mark
            size = latent.shape[-2], latent.shape[-1]
            self._damping = seen.damping(allowed * min(progress, 1), size).to(latent.device)
        if plainness <= 1 and abs(progress - 1) < abs(self.best.progress - 1):
            self.best = self.last

    def _factor(self) -> float:
        """The secant's, kept under the ceiling."""
        return 1 / max(max(self.last.progress, 0.0) ** _SATURATION, self.last.plainness / 0.95, 0.4)

    def _remainder(self) -> Tensor | float:
        """What scaling cannot mend, such as uneven bits, if the route costs no pass."""
        if self.route.passes or self.last.plainness > self.last.progress:
            return 0.0
        scaled = self.start.picture[:3].lerp(self.last.picture[:3], self._factor())
        return self._routed(self.writer.step_from(scaled, self.solution))

    def _routed(self, change: Tensor) -> Tensor:
        latent = self.start.latent
        moved = self.route(self.vae, latent, self.start.picture, change, self.strength) / self.gain
        return confined(moved.flatten(1, -3), self.painted).view_as(latent)
