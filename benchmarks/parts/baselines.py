"""The paper's method, and the two of PyPI's invisible-watermark, on the SD setting's pictures."""

from collections.abc import Callable
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image
from torch import Tensor

from grow_core.signal.pixels import to_image, to_pixels

from .. import paper
from ..jobs import Job, Plan, Row, where
from ..marking import VARIANTS, decoded
from ..measures import fidelity
from ..settings import SETTINGS
from ..tables import average, figure, rate, table
from ..trials import HANDFUL, accepted, edited
from ..vaes import vae_for
from .robustness import by_variant

PICTURES = 6  # two of the three take seconds a read
BITS = {"paper": paper.BITS, "dwtDctSvd": 64, "rivaGan": 32}
_TITLES = {"paper": "GROW as published"}
_OURS = ("sampler", "image", "sampler-strong", "image-strong")
_LEAST_AREA = 256 * 256  # invisible-watermark refuses less

type Method = tuple[Tensor, Tensor, Callable[[Image.Image], list[int]]]  # reference, marked, reader


def jobs(plan: Plan) -> list[Job]:
    return [Job(baseline, vae="sd15", variant=name, picture=p) for name in BITS for p in plan.some(PICTURES)]


def baseline(vae: str, variant: str, picture: Path) -> Row:
    rng = Random(picture.name)
    bits = [rng.getrandbits(1) for _ in range(BITS[variant])]
    reference, marked, read = (
        _published(vae, picture, bits, rng.getrandbits(64))
        if variant == "paper"
        else _invisible(variant, SETTINGS[vae].load(picture), bits)
    )
    edits = {name: {"blind": read(image) == bits} for name, image in edited(marked, HANDFUL, picture.name)}
    return {**fidelity(reference, marked), "edits": edits}


def _published(vae: str, picture: Path, bits: list[int], key: int) -> Method:
    latent = vae_for(SETTINGS[vae].vae).encode(SETTINGS[vae].load(picture)[None] / 255)
    marked = decoded(vae, paper.embed(latent, bits, key))

    def read(image: Image.Image) -> list[int]:
        restored = image.resize((marked.shape[2], marked.shape[1]), Image.Resampling.LANCZOS)
        return paper.extract(vae_for(vae).encode(to_pixels(restored)[None] / 255), key)

    return decoded(vae, latent), marked, read


def _invisible(method: str, pixels: Tensor, bits: list[int]) -> Method:
    from imwatermark import WatermarkDecoder, WatermarkEncoder  # only this part needs the bench extra

    def read(image: Image.Image) -> list[int]:
        if image.width * image.height < _LEAST_AREA:
            return []
        return [int(bit) for bit in WatermarkDecoder("bits", len(bits)).decode(_swapped(image), method)]

    encoder = WatermarkEncoder()
    encoder.loadModel()
    encoder.set_watermark("bits", bits)
    marked = _swapped(encoder.encode(_swapped(to_image(pixels)), method))
    return pixels, to_pixels(Image.fromarray(marked)), read


def _swapped(image: Image.Image | np.ndarray) -> np.ndarray:
    """RGB to BGR, or back."""
    return np.asarray(image)[..., ::-1].copy()


def contenders(rows: list[Row], robustness: list[Row]) -> list[tuple[str, int, list[Row]]]:
    """Title, bits and rows of each baseline, then of our variants on the same pictures."""
    pictures = {row["picture"] for row in rows}
    ours = [row for row in where(robustness, task="suites", vae="sd15") if row["picture"] in pictures]
    theirs = [(_TITLES.get(name, name), bits, where(rows, variant=name)) for name, bits in BITS.items()]
    every = theirs + [
        (VARIANTS[name].title, 64, group) for name, group in by_variant(ours).items() if name in _OURS
    ]
    return [(title, bits, accepted(group)) for title, bits, group in every if accepted(group)]


def report(rows: list[Row], robustness: list[Row]) -> list[str]:
    lines = [
        [
            title,
            bits,
            len(group),
            figure(average(group, "psnr")),
            figure(average(group, "ssim"), 3),
            figure(average(group, "blotch"), 2),
            *(figure(rate(group, "blind", [edit]), 0, "%") for edit in HANDFUL),
        ]
        for title, bits, group in contenders(rows, robustness)
    ]
    return [
        "Exact messages with no ledger, on the same pictures at 512² and the same edits. GROW as published "
        "is written in one step, as our sampler is on the stand-in, and is told the original size. The "
        "baselines always give bits, and have no test for an unmarked picture.",
        table(["", "Bits", "Pictures", "PSNR", "SSIM", "Blotch", *HANDFUL], lines),
    ]
