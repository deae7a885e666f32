"""Where stolen pictures turn up: among others, on pages and walls, and in photographs of screens."""

import math
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps
from scipy.ndimage import map_coordinates

from ..signal.geometry import homography
from .edits import Edit, fit_width, jpeg, noise

type Corners = NDArray[np.float64]  # (4, 2): x and y, clockwise from the picture's top left
type Size = tuple[int, int]

QUALITY = 85
_BICUBIC = Image.Resampling.BICUBIC
_LANCZOS = Image.Resampling.LANCZOS


@dataclass(frozen=True)
class Staged:
    image: Image.Image
    corners: Corners  # of what shows of the picture


# A scene takes the picture, a source of chance, and other pictures to surround it with.
type Scene = Callable[[Image.Image, Random, Sequence[Image.Image]], Staged]


def staged(scene: Scene, image: Image.Image, rng: Random, others: Sequence[Image.Image] = ()) -> Staged:
    """The scene as it is posted. Without `others`, made-up pictures stand in for them."""
    result = scene(image, rng, others or _stand_ins())
    return Staged(jpeg(result.image, QUALITY), result.corners)


@cache
def _stand_ins() -> list[Image.Image]:
    return [_made_up(Random(seed)) for seed in range(6)]


def _made_up(rng: Random) -> Image.Image:
    """Overlapping discs of every size, which have the spectrum and the edges of a photograph."""
    image = Image.new("RGB", (640, 640), _colour(rng))
    draw = ImageDraw.Draw(image)
    for radius in sorted((5 * rng.uniform(0.001, 1) ** -0.55 for _ in range(1200)), reverse=True):
        x, y = rng.uniform(0, 640), rng.uniform(0, 640)
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), _colour(rng))
    return image.filter(ImageFilter.GaussianBlur(1))


def collage(
    image: Image.Image, rng: Random, others: Sequence[Image.Image], shape: Size, side: int, gutter: int
) -> Staged:
    """`shape` columns and rows of squares."""
    size = (shape[0] * (side + gutter) + gutter, shape[1] * (side + gutter) + gutter)
    ground = Image.new("RGB", size, "white")
    return _tiled(ground, image, rng, others, shape, (side, side), (gutter, gutter), gutter)


def profile_grid(image: Image.Image, rng: Random, others: Sequence[Image.Image]) -> Staged:
    """Fifteen tiles of 3:4 under a heading. The last row runs off the phone's screen, so it is not ours."""
    ground = Image.new("RGB", (1170, 2532), "white")
    _write(ground, rng, (40, 30, 1130, 240), 38)
    for column in range(3):
        ground.paste(ImageOps.fit(rng.choice(others), (388, 517)), (391 * column, 260 + 4 * 520))
    return _tiled(ground, image, rng, others, (3, 4), (388, 517), (0, 260), 3)


def inset(image: Image.Image, rng: Random, others: Sequence[Image.Image]) -> Staged:
    ground = ImageOps.fit(rng.choice(others), (1800, 1200))
    return _pasted(ground, fit_width(image, ground.width // 4), rng)


def page(image: Image.Image, rng: Random, others: Sequence[Image.Image]) -> Staged:
    return _pasted(_page_of_text(rng, (1920, 1080)), fit_width(image, 450), rng)


def _page_of_text(rng: Random, size: Size) -> Image.Image:
    ground = Image.new("RGB", size, rng.choice(["white", "#f6f6f0", "#181a1e"]))
    _write(ground, rng, (20, 10, size[0] - 20, size[1]), rng.randint(14, 20))
    return ground


def cut_out(image: Image.Image, rng: Random, others: Sequence[Image.Image]) -> Staged:
    """A head and shoulders, about half of the picture, on another ground and under a slogan."""
    shown = ImageOps.fit(image, (800, 800), _LANCZOS)
    mask = Image.new("L", shown.size)
    for box in ((220, 30, 580, 490), (20, 430, 780, 1170)):
        ImageDraw.Draw(mask).ellipse(box, 255)
    result = _pasted(ImageOps.fit(rng.choice(others), (1400, 1100)), shown, rng, mask)
    place, font = result.corners[0] + (400, 640), ImageFont.load_default(110)
    ImageDraw.Draw(result.image).text(tuple(place), "NEW THIS WEEK", "white", font, "mm", stroke_width=3)
    return result


def poster(image: Image.Image, rng: Random, others: Sequence[Image.Image], keystone: float) -> Staged:
    """On a wall, with one edge shorter than its opposite by the share `keystone`."""
    wall = Image.blend(ImageOps.fit(rng.choice(others), (1600, 1200)), _plain((1600, 1200), rng), 0.75)
    shown = ImageOps.contain(image, (850, 850), _LANCZOS)
    return _projected(noise(wall, rng, 0.01), shown, rng, keystone, degrees=0)


def screen_photo(image: Image.Image, rng: Random, others: Sequence[Image.Image]) -> Staged:
    room = Image.blend(ImageOps.fit(rng.choice(others), (1600, 1200)), Image.new("RGB", (1600, 1200)), 0.7)
    shown = ImageOps.contain(image, (1000, 1000), _LANCZOS)
    shot = _projected(room, shown, rng, rng.uniform(0.08, 0.12), rng.choice([-1, 1]) * rng.uniform(2, 6))
    return Staged(photographed(shot.image, rng), shot.corners)


def photographed(image: Image.Image, rng: Random) -> Image.Image:
    """Uneven light, moiré, blur and grain."""
    y, x = np.ogrid[: image.height, : image.width]
    angle, period = rng.uniform(0, math.pi), rng.uniform(6, 18)
    phase = (x * math.cos(angle) + y * math.sin(angle)) * (2 * math.pi / period)
    moire = 1 + 0.03 * np.sin(phase + 4 * _field(image.size, rng, 500))
    lit = _shaded(image, (0.9 + 0.1 * _field(image.size, rng, 700)) * moire)
    return noise(lit.filter(ImageFilter.GaussianBlur(1.2)), rng, 3 / 255)


def shirt(image: Image.Image, rng: Random, others: Sequence[Image.Image], folds: float) -> Staged:
    """Folds move the print by `folds` pixels RMS, and shade it."""
    size = (1400, 1400)
    flat = _pasted(_plain(size, rng), ImageOps.contain(image, (600, 600), _LANCZOS), rng)
    moves = [_field(size, rng, 80) for _ in range(2)]
    places = np.indices(size, np.float32) + np.stack(moves) * (folds / math.sqrt(2))
    bands = [
        map_coordinates(np.asarray(band), places, order=1, mode="nearest") for band in flat.image.split()
    ]
    shade = 0.85 + 0.05 * moves[0] + 0.05 * _field(size, rng, 500)
    return Staged(_shaded(Image.fromarray(np.stack(bands, 2)), shade), flat.corners)


def squeezed(image: Image.Image, rng: Random, others: Sequence[Image.Image], size: Size) -> Staged:
    square = ImageOps.fit(image, (min(image.size),) * 2)
    return Staged(square.resize(size, _LANCZOS), _box(0, 0, size))


def negative(image: Image.Image, rng: Random, others: Sequence[Image.Image]) -> Staged:
    return Staged(ImageOps.invert(image), _box(0, 0, image.size))


def _tiled(
    ground: Image.Image,
    image: Image.Image,
    rng: Random,
    others: Sequence[Image.Image],
    shape: Size,
    tile: Size,
    start: Size,
    gutter: int,
) -> Staged:
    places = [
        (start[0] + column * (tile[0] + gutter), start[1] + row * (tile[1] + gutter))
        for row in range(shape[1])
        for column in range(shape[0])
    ]
    rng.shuffle(places)
    order = rng.sample(others, len(others))
    for index, place in enumerate(places):
        ground.paste(ImageOps.fit(order[index % len(order)] if index else image, tile, _LANCZOS), place)
    return Staged(ground, _box(*places[0], tile))


def _pasted(ground: Image.Image, shown: Image.Image, rng: Random, mask: Image.Image | None = None) -> Staged:
    shown = shown.crop((0, 0, shown.width, min(shown.height, ground.height)))
    left, top = rng.randint(0, ground.width - shown.width), rng.randint(0, ground.height - shown.height)
    ground.paste(shown, (left, top), mask)
    return Staged(ground, _box(left, top, shown.size))


def _projected(
    ground: Image.Image, shown: Image.Image, rng: Random, keystone: float, degrees: float
) -> Staged:
    source = _box(0, 0, shown.size)
    corners, first = source - source.mean(0), rng.randrange(4)
    corners[[first, (first + 1) % 4], first % 2] *= 1 - keystone
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = corners @ np.array([[cos, sin], [-sin, cos]])
    corners += [
        rng.uniform(*ends) for ends in zip(-corners.min(0), ground.size - corners.max(0), strict=True)
    ]
    back = homography(corners, source).flatten()[:8].tolist()
    warped = shown.convert("RGBA").transform(ground.size, Image.Transform.PERSPECTIVE, back, _BICUBIC)
    ground.paste(warped, mask=warped)
    return Staged(ground, corners)


def _write(ground: Image.Image, rng: Random, box: tuple[int, int, int, int], size: int) -> None:
    """Fills the box with lines of made-up words. Each word is drawn once, since drawing is slow."""
    font, words = ImageFont.load_default(size), []
    for _ in range(60):
        text = "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9)))
        words.append(Image.new("L", (round(font.getlength(text + " ")), size * 3 // 2)))
        ImageDraw.Draw(words[-1]).text((0, 0), text, 255, font)
    ink = "black" if np.mean(np.asarray(ground)[0, 0]) > 127 else "white"
    for top in range(box[1], box[3] - size, size * 3 // 2):
        left = box[0]
        while left + (word := rng.choice(words)).width < box[2]:
            ground.paste(ink, (left, top), word)
            left += word.width


def _field(size: Size, rng: Random, grain: int) -> NDArray[np.float32]:
    """Smooth noise of unit RMS, which changes over `grain` pixels."""
    shape = (size[1] // grain + 2, size[0] // grain + 2)
    coarse = np.random.default_rng(rng.getrandbits(64)).standard_normal(shape, np.float32)
    field = np.asarray(Image.fromarray(coarse).resize(size, _BICUBIC))
    return (field - field.mean()) / field.std()


def _shaded(image: Image.Image, light: NDArray[np.floating]) -> Image.Image:
    return Image.fromarray((np.asarray(image) * light[..., None]).round().clip(0, 255).astype(np.uint8))


def _plain(size: Size, rng: Random) -> Image.Image:
    return Image.new("RGB", size, _colour(rng))


def _colour(rng: Random) -> tuple[int, ...]:
    grey = rng.randint(50, 205)
    return tuple(grey + rng.randint(-40, 40) for _ in range(3))


def _box(left: int, top: int, size: Size) -> Corners:
    return np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]]) * size + (left, top)


SCENES: dict[str, Scene] = {
    "collage of 6": partial(collage, shape=(3, 2), side=600, gutter=12),
    "collage of 9": partial(collage, shape=(3, 3), side=450, gutter=0),
    "collage of 12": partial(collage, shape=(4, 3), side=340, gutter=8),
    "profile grid": profile_grid,
    "inset": inset,
    "page": page,
    "cut-out": cut_out,
    "poster, 10% keystone": partial(poster, keystone=0.1),
    "poster, 20% keystone": partial(poster, keystone=0.2),
    "screen photo": screen_photo,
    "shirt": partial(shirt, folds=2),
    "squeezed to 16:9": partial(squeezed, size=(1280, 720)),
    "squeezed to 9:16": partial(squeezed, size=(720, 1280)),
    "negative": negative,
}


def _as_edit(scene: Scene) -> Edit:
    return lambda image, rng: staged(scene, image, rng).image


SCENE_EDITS = {name: _as_edit(scene) for name, scene in SCENES.items()}
