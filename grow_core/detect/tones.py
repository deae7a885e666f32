"""Takes out narrow peaks of the spectrum, such as moiré and halftone. The mark's own spectrum is broad."""

import torch
from scipy.fft import next_fast_len
from torch import Tensor

from ..signal.resample import resample
from ..signal.whitening import inverse_variance, luma, score, slopes

_LOUD = 3.0  # times its surroundings' power, past which a frequency is interference
_MOIRE = 12.0  # and past which it also drowns the local variance that the score divides by
_DARKEST = 16  # levels, added so that a logarithm does not magnify the shadows' noise
_LOCAL = 12  # samples over which taking a tone out is judged


def quietened(evidence: Tensor) -> Tensor:
    """A (h, w) score map with its tones turned down."""
    spectrum = _spectrum(evidence)
    return _plane(spectrum * (_LOUD / _prominence(spectrum)).clamp_(max=1), evidence.shape)


def without_moire(planes: Tensor) -> Tensor:
    """(1 or 3, h, w) in levels. Moiré multiplies the light, so it is a pure tone in the logarithm."""
    before = luma(planes)[None] if len(planes) == 3 else planes
    prominence = _prominence(_spectrum(score(before)[0]))
    if prominence.max() < _MOIRE:
        return planes
    logs = (before[0].clamp(min=0) + _DARKEST).log()
    notch = (prominence / _LOUD - 1).clamp_(0, 1)
    change = (before + _DARKEST) * (-_plane(_spectrum(logs - logs.mean()) * notch, logs.shape)).expm1()
    # Stripes or text in one part would ring into the next, so the change is kept only where it smooths.
    gain = (inverse_variance(slopes(before + change)) / inverse_variance(slopes(before))).log().sum(1)
    coarse = resample(gain, (1 + gain.shape[1] // _LOCAL, 1 + gain.shape[2] // _LOCAL), spread=1.5, lobes=1)
    return planes + change * resample((coarse > 0).float(), (gain.shape[1], gain.shape[2]), lobes=1)


def _prominence(spectrum: Tensor) -> Tensor:
    """Each frequency's power over what is usual around it."""
    shape = (spectrum.shape[0], spectrum.shape[1])
    power = spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag)
    power = resample(power, (1 + shape[0] // 2, 1 + shape[1] // 2), spread=1.3, lobes=1) + 1e-9
    usual = resample(
        resample(power.log(), (16, 8), spread=1.5, lobes=1), (len(power), power.shape[1]), lobes=1
    )
    return resample(power / usual.exp(), shape, lobes=1)


def _spectrum(plane: Tensor) -> Tensor:
    spectrum: Tensor = torch.fft.rfft2(plane, _padded(plane.shape))
    return spectrum


def _plane(spectrum: Tensor, shape: torch.Size) -> Tensor:
    plane: Tensor = torch.fft.irfft2(spectrum, _padded(shape))
    return plane[: shape[0], : shape[1]]


def _padded(shape: torch.Size) -> list[int]:
    return [next_fast_len(count, real=True) for count in shape]
