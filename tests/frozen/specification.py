"""The mark as docs/format.md states it, in plain numpy."""

import hashlib

import numpy as np

CENTRES = np.arange(64) + 0.5


def stream(secret, label, size):
    return hashlib.shake_256(b"GROW/1/32/" + secret + label.encode()).digest(size)


def shuffle(secret, label, items):
    ranks = stream(secret, label, 8 * len(items))
    order = sorted(range(len(items)), key=lambda index: ranks[8 * index : 8 * index + 8])
    return [items[index] for index in order]


def signs(secret, label, count):
    return np.array([-1 if byte & 1 else 1 for byte in stream(secret, label, count)])


def coded_bits(word):
    return [
        sum(taps >> delay & word >> (step - delay) % 64 & 1 for delay in range(9)) % 2
        for taps in (0o765, 0o671, 0o513, 0o473)
        for step in range(64)
    ]


def payload(secret, word, octave):
    """[y, x], of unit RMS."""
    pairs = [(v, u) for v in range(1, 60) for u in range(1, 60) if 36**2 <= u * u + v * v <= 74**2]
    pairs = shuffle(secret, "payload/carriers", pairs)[:2304]
    own = signs(secret, "payload/carrier-signs", 2304)
    scramble = signs(secret, "payload/scramble", 1280)[256 * octave :]
    bits = coded_bits(word)
    tile = np.zeros((64, 64))
    for index, (v, u) in enumerate(pairs):
        sign = (-1) ** bits[index // 9] * scramble[index // 9] * own[index]
        tile += sign * np.outer(np.cos(np.pi * v * CENTRES / 64), np.cos(np.pi * u * CENTRES / 64))
    return tile / 24


def pilot(secret):
    """[y, x], of unit RMS."""
    pairs = [
        (f, g)
        for f in range(-27, 28)
        for g in range(2, 28)
        if abs(f) >= 2 and 17**2 <= f * f + g * g <= 27**2
    ]
    waves = zip(shuffle(secret, "pilot/frequencies", pairs), stream(secret, "pilot/phases", 24), strict=False)
    turns = [(f * CENTRES + g * CENTRES[:, None]) / 64 + phase / 256 for (f, g), phase in waves]
    return np.cos(2 * np.pi * np.array(turns)).sum(0) / np.sqrt(12)
