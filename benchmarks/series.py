"""Near-duplicates of a picture, as an artist makes them, and lettering laid over one."""

import string
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont

from grow_core.stress.edits import crop

type Change = Callable[[Image.Image, Random, Image.Image], Image.Image]


def captioned(image: Image.Image, *_: object, number: int) -> Image.Image:
    result, font = image.copy(), ImageFont.load_default(20)
    place = 16, image.height - 36
    ImageDraw.Draw(result).text(
        place, f"Edition {number}", "white", font, stroke_width=1, stroke_fill="black"
    )
    return result


def patched(image: Image.Image, rng: Random, other: Image.Image, side: int | None = None) -> Image.Image:
    """With a square of `other`, as inpainting would. By default that is a fifth of the width."""
    side, result = side or image.width // 5, image.copy()
    patch = crop(other, rng, side / other.width, side / other.height)
    result.paste(patch, (rng.randrange(image.width - side), rng.randrange(image.height - side)))
    return result


def _varied(image: Image.Image, rng: Random, other: Image.Image) -> Image.Image:
    """Every part moved by a few pixels, as a light img2img would."""
    xs, ys = (np.linspace(0, side, 7).round().astype(int).tolist() for side in image.size)
    moved = {(x, y): (x + rng.gauss(0, 4), y + rng.gauss(0, 4)) for x in xs for y in ys}
    moved = {at: np.clip(to, 0, image.size).tolist() for at, to in moved.items()}
    mesh = [
        ((x0, y0, x1, y1), [*moved[x0, y0], *moved[x0, y1], *moved[x1, y1], *moved[x1, y0]])
        for x0, x1 in pairwise(xs)
        for y0, y1 in pairwise(ys)
    ]
    return image.transform(image.size, Image.Transform.MESH, mesh, Image.Resampling.BICUBIC)


def _graded(image: Image.Image, *_: object) -> Image.Image:
    return ImageEnhance.Color(image.point(lambda level: 255 * (level / 255) ** 0.9)).enhance(1.2)


VARIANTS: dict[str, Change] = {
    **{f"caption {number}": partial(captioned, number=number) for number in (3, 6, 8, 9)},
    **{f"detail {number}": partial(patched, side=30) for number in (1, 2, 3)},
}
SERIES: dict[str, Change] = {
    "itself": lambda image, *_: image,
    "repainted": patched,
    "varied": _varied,
    "graded": _graded,
    "reframed": lambda image, rng, _: crop(image, rng, 0.9, 0.9).resize(image.size, Image.Resampling.LANCZOS),
    **VARIANTS,
}


def lettered(image: Image.Image, rng: Random, rows: int) -> Image.Image:
    """Capitals, `rows` of which would fill the picture, until their ink covers a third of it."""
    result, ink, size = image.copy(), Image.new("1", image.size), image.height // rows
    font = ImageFont.load_default(size)
    for row in rng.sample(range(rows), rows):
        text = "".join(rng.choices(string.ascii_uppercase + " ", k=3 * image.width // size))
        for page, edge in ((result, "black"), (ink, "white")):
            draw = ImageDraw.Draw(page)
            draw.text((0, row * size), text, "white", font, stroke_width=size // 12, stroke_fill=edge)
        if np.asarray(ink).mean() >= 1 / 3:
            break
    return result


def stickered(image: Image.Image, rng: Random, other: Image.Image) -> Image.Image:
    """Three of nine tiles are from another picture."""
    result, cover = image.copy(), other.resize(image.size)
    for tile in rng.sample(range(9), 3):
        (row, column), width, height = divmod(tile, 3), image.width // 3, image.height // 3
        box = column * width, row * height, (column + 1) * width, (row + 1) * height
        result.paste(cover.crop(box), box)
    return result
