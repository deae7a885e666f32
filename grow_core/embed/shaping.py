"""Shapes a pattern to a picture: the change that gives the reader most of it for the least loss of SSIM.

That is the gradient of the reader's evidence, scaled at each sample by what the picture hides there. It
runs along edges and not across them, and in texture it varies the contrast as well as the brightness.
Changes are (1, 2h, 2w) levels of luma, at two samples a cell.
"""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from ..signal.resample import resample
from ..signal.whitening import slopes, slopes_adjoint, soften
from .allocation import Allowance, allocate
from .masking import sensitivity
from .writer import View, observe

CEILING = 1.6  # JNDs: the most that any sample may change at strength 1
CREST = 1.9  # times the RMS, at which peaks are cut. They show first, and carry little of the evidence
LOW_PASS = 1.5  # undoes some of the gradient's tilt towards short periods, which a blur removes first
_MOST = 6.0  # levels, however busy the picture is
_LEAST_SENSITIVITY = 0.1


def smoothed(pattern: Tensor) -> Tensor:
    return pattern + LOW_PASS * soften(pattern)


class Shaper:
    """A linear map from (1, h, w) patterns to changes of no set size, and the limits on such a change.

    `worn` is the reader's floor in levels, as it is in effect on a noisy or recompressed copy. The change
    follows the inverse of SSIM's sensitivity by the exponent `hiding`. Both take it further into texture.
    """

    def __init__(self, view: View, strength: float, worn: float, hiding: float, thrift: float = 1.0) -> None:
        self.thrift = thrift  # as for `Allowance.target`
        self._worn = worn * max(1, strength) ** 2  # a strong mark enters busy areas too
        self._steps, self._size = slopes(view.luma), (view.luma.shape[1], view.luma.shape[2])
        self._weights = 1 / (1 + soften(self._steps.square()) / self._worn**2)
        self._sensitivity = sensitivity(view.luma)
        jnd = resample(view.jnd, self._size, lobes=1)
        self._ceiling = max(1, strength) * (CEILING * jnd).clamp(max=_MOST)
        free = (2 * jnd).clamp(max=1)  # 0 where nothing may change
        self._hiding = (self._sensitivity + _LEAST_SENSITIVITY) ** -hiding
        self._gain, self._area = self._hiding * free, free.square().sum().clamp(min=1)

    def __call__(self, pattern: Tensor) -> Tensor:
        return self.gradient(resample(smoothed(pattern), self._size))

    def gradient(self, pattern: Tensor) -> Tensor:
        """For `smoothed` patterns that are at two samples a cell already."""
        flow = self._weights * slopes(pattern)
        through_weights = self._steps * soften(flow * self._weights * self._steps) * (2 / self._worn**2)
        return self._gain * slopes_adjoint(flow - through_weights)

    def affordable(self, change: Tensor) -> Tensor:
        """The factor at which a change costs as much SSIM as the budget does on flat colour."""
        perceived = ((change.square() * self._sensitivity).sum() / self._area).sqrt()
        return Allowance(int(self._area) // 4).budget / perceived.clamp(min=1e-6)

    def limited(self, change: Tensor) -> Tensor:
        """With its peaks cut, and under the ceiling."""
        rms = ((change / self._hiding).square().sum() / self._area).sqrt()
        most = (CREST * rms * self._hiding).minimum(self._ceiling)
        return change.clamp(-most, most)


class Plain:
    """In a `Shaper`'s place: the masked pattern as it is, on cells, which is what an adapter has learned."""

    thrift = 1.0

    def __init__(self, view: View, strength: float) -> None:
        self._mask = allocate(view.jnd, observe(view)[1], strength)[0]

    def __call__(self, pattern: Tensor) -> Tensor:
        return self._mask * pattern

    def affordable(self, change: Tensor) -> Tensor:
        return change.new_ones(())  # the mask has spent the budget

    def limited(self, change: Tensor) -> Tensor:
        return change


type Shaping = Callable[[View, float], Shaper | Plain]  # for a view and a strength

IN_PIXELS = partial(Shaper, worn=8.5, hiding=0.48)
# A decoder adds grain to a change. That costs most in texture, where it also gives less, and shows on a sky.
FOR_ENCODER = partial(Shaper, worn=4.0, hiding=0.1, thrift=0.85)
