"""Colour spaces named by number (ITU-T H.273), as in AVIF and PNG. Pillow neither reads nor keeps them."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

_UNSPECIFIED = 2
_PRIMARIES = {  # x and y of red, green and blue
    1: ("sRGB", (0.640, 0.330, 0.300, 0.600, 0.150, 0.060)),
    5: ("BT.601 PAL", (0.640, 0.330, 0.290, 0.600, 0.150, 0.060)),
    6: ("BT.601 NTSC", (0.630, 0.340, 0.310, 0.595, 0.155, 0.070)),
    9: ("BT.2020", (0.708, 0.292, 0.170, 0.797, 0.131, 0.046)),
    12: ("Display P3", (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)),
}
_SRGB_CURVES = (1, _UNSPECIFIED, 6, 13, 14, 15)  # sRGB's own, and those that browsers show as it
_HDR_CURVES = (16, 18)
_D65, _D50 = np.array([0.95046, 1, 1.08906]), np.array([0.9642, 1, 0.8249])
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


@dataclass(frozen=True)
class ColourSpace:
    primaries: int
    curve: int

    @property
    def hdr(self) -> bool:
        return self.curve in _HDR_CURVES

    def profile(self) -> bytes | None:
        """An ICC profile that shows the same colours: empty for sRGB, and None if there is none."""
        if self.curve not in _SRGB_CURVES or self.primaries not in (*_PRIMARIES, _UNSPECIFIED):
            return None
        return b"" if self.primaries in (1, _UNSPECIFIED) else _display_profile(*_PRIMARIES[self.primaries])


def _display_profile(name: str, chromaticities: tuple[float, ...]) -> bytes:
    """ICC version 2: a matrix, adapted to D50, and sRGB's curve."""
    x, y = np.reshape(chromaticities, (3, 2)).T
    primaries = np.array([x, y, 1 - x - y])
    adaptation = np.linalg.inv(_BRADFORD) @ np.diag(_BRADFORD @ _D50 / (_BRADFORD @ _D65)) @ _BRADFORD
    colourants = (adaptation @ (primaries * np.linalg.solve(primaries, _D65))).T
    coded = np.linspace(0, 1, 256)
    linear = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    curve = b"curv" + struct.pack(">4xI", len(linear)) + (linear * 65535).round().astype(">u2").tobytes()
    tags = {
        b"desc": b"desc" + struct.pack(">4xI", len(name) + 1) + name.encode() + bytes(79),
        b"cprt": b"text\0\0\0\0No copyright\0",
        b"wtpt": _xyz(_D50),
        **{band + b"XYZ": _xyz(each) for band, each in zip((b"r", b"g", b"b"), colourants, strict=True)},
        **dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), curve),
    }
    start, table, body = 132 + 12 * len(tags), struct.pack(">I", len(tags)), b""
    for tag, data in tags.items():
        table += struct.pack(">4sII", tag, start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    header = struct.pack(">I4xI12s12x4s28x", start + len(body), 0x02100000, b"mntrRGB XYZ ", b"acsp")
    return (header + _xyz(_D50)[8:]).ljust(128, b"\0") + table + body


def _xyz(colour: Iterable[float]) -> bytes:
    return b"XYZ " + struct.pack(">4x3i", *(round(value * 65536) for value in colour))
