"""After the last step: adds the pilot and whatever payload did not grow, and says how each picture ended."""

from dataclasses import dataclass, replace
from typing import Protocol

import torch
from torch import Tensor

from ..embed.mark import Mark
from ..embed.verification import verify
from ..embed.writer import View, measure
from ..signal.geometry import Grid
from ..vae import Autoencoder
from .carriers import Direction
from .growth import Guide
from .line_search import LineSearch, Point
from .profile import Profile

NOT_FINITE = "It has NaN or infinite values. Try the model or the VAE in a higher precision."
_TOO_VISIBLE = "A mark strong enough to read would have shown, so it was left out."


@dataclass(frozen=True)
class Outcome:
    margin: float  # times the least that reads
    problem: str | None = None  # why the picture cannot be called marked, for the user
    estimated: bool = False  # from the latent, not read from pixels
    picture: Tensor | None = None  # (3 or 4, H, W) bytes: as it will be saved, or in grey if estimated
    grid: Grid | None = None  # where the mark lies in it
    grown: float = 0.0  # the share of the message's evidence that was there before the finish

    def with_growth(self, share: float) -> "Outcome":
        return replace(self, grown=share)


class Finisher(Protocol):
    """Latents are in model space."""

    @property
    def direction(self) -> Direction: ...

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
    def direction(self) -> Direction:
        return self.profile.direction

    @property
    def channels(self) -> tuple[int, ...]:
        return self.profile.channels

    @torch.no_grad()
    def finish(self, latent: Tensor, guide: Guide) -> tuple[Tensor, list[Outcome]]:
        pictures = self.vae.decode(latent)
        areas = [None] * len(latent) if guide.painted is None else guide.painted
        searches = [
            LineSearch(self.vae, self.profile, *parts, guide)
            for parts in zip(latent.split(1), pictures, areas, strict=True)
        ]
        passes = 1 + self.profile.route.passes
        while any(search.goes_on(passes) for search in searches):
            tried = torch.cat([search.next() for search in searches])
            for search, *point in zip(searches, tried.split(1), self.vae.decode(tried), strict=True):
                search.take(*point)
            passes += 1
        points, outcomes = zip(*(_conclude(search) for search in searches), strict=True)
        latent = torch.cat([point.latent for point in points])
        if len(latent) > 1 and any(
            point is not search.last for point, search in zip(points, searches, strict=True)
        ):
            again = zip(outcomes, self.check(latent, guide.mark), strict=True)  # never yet decoded together
            outcomes = tuple(old if old.problem else new for old, new in again)
        return latent, [
            outcome if outcome.problem else outcome.with_growth(_grown(search, guide.mark, shift))
            for outcome, search, shift in zip(outcomes, searches, guide.shifts, strict=True)
        ]

    @torch.no_grad()
    def check(self, latent: Tensor, mark: Mark) -> list[Outcome]:
        return [_read_back(picture, mark) for picture in self.vae.decode(latent)]


def grown_share(before: View, after: View, mark: Mark, shifts: Tensor) -> list[float]:
    """The payload's z-score before the finish, where it was grown, over its z-score after."""
    grown = measure(replace(before, shift=shifts.to(before.luma.device)), mark).z_score
    return (grown / measure(after, mark).z_score).nan_to_num(0, 0, 0).clamp(0, 1).flatten().tolist()


def _grown(search: LineSearch, mark: Mark, shift: Tensor) -> float:
    after = search.writer.view_of(search.best.picture[:3])
    return grown_share(search.writer.view, after, mark, shift[None])[0]


def _conclude(search: LineSearch) -> tuple[Point, Outcome]:
    outcome = _read_back(search.best.picture, search.mark)
    if outcome.problem and search.too_plain:  # a change that shows and does not read serves nobody
        return search.start, Outcome(_read_back(search.start.picture, search.mark).margin, _TOO_VISIBLE)
    return search.best, outcome


def _read_back(picture: Tensor, mark: Mark) -> Outcome:
    if not picture.isfinite().all():
        return Outcome(0.0, NOT_FINITE)
    saved = (255 * picture).clamp(0, 255).byte()  # Save Image truncates
    result = verify(saved[:3], mark, saved[3] / 255 if len(saved) > 3 else None)
    return Outcome(result.margin, result.problem, picture=saved, grid=result.grid)
