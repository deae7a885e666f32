"""Kinds of picture that hide little, drawn from a seed: flat colour, pure white, hard edges, dark ramps."""

from collections.abc import Callable
from pathlib import Path
from random import Random

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont, ImageOps

type Drawing = Callable[[int, Random], Image.Image]  # from its side, in RGB or RGBA

_PHOTOS = ("astronaut.png", "coffee.png", "chelsea.png", "rocket.jpg")


def logo(side: int, rng: Random) -> Image.Image:
    """A ring and a word in one colour, on nothing."""
    cover = Image.new("L", (2 * side,) * 2)
    draw, middle, radius = ImageDraw.Draw(cover), side, rng.uniform(0.55, 0.8) * side
    box = (middle - radius, middle - radius, middle + radius, middle + radius)
    draw.ellipse(box, outline=255, width=round(rng.uniform(0.1, 0.2) * side))
    font = ImageFont.load_default(round(radius / 2))
    draw.text((middle, middle), _word(rng, 4).upper(), 255, font, "mm", stroke_width=side // 60)
    image = Image.new("RGBA", (side, side), _colour(rng))
    image.putalpha(cover.reduce(2))
    return image


def logo_on_white(side: int, rng: Random) -> Image.Image:
    return on_page(logo(side, rng), "white")


def sticker(side: int, rng: Random) -> Image.Image:
    """Outlined shapes of flat colour in a white border, on nothing."""
    image = Image.new("RGBA", (2 * side,) * 2, (255, 255, 255, 0))
    draw = ImageDraw.Draw(image)
    draw.ellipse((0.15 * side, 0.15 * side, 1.85 * side, 1.85 * side), "white")
    for radius in np.linspace(0.6, 0.1, 9) * side:
        x, y = (side + rng.uniform(-0.7, 0.7) * (0.8 * side - radius) for _ in range(2))
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), _colour(rng), "black", side // 70)
    return image.reduce(2)


def subject_on_white(side: int, rng: Random) -> Image.Image:
    """A photograph in a tenth of the frame."""
    image, small = Image.new("RGB", (side, side), "white"), round(0.36 * side)
    shape = Image.new("L", (2 * small,) * 2)
    ImageDraw.Draw(shape).ellipse((0, 0, 2 * small, 2 * small), 255)
    image.paste(
        _photo(small, rng), (rng.randrange(side - small), rng.randrange(side - small)), shape.reduce(2)
    )
    return image


def page_of_text(side: int, rng: Random) -> Image.Image:
    image, size = Image.new("RGB", (side, side), "white"), rng.randint(13, 22)
    draw, font, margin = ImageDraw.Draw(image), ImageFont.load_default(size), side // 14
    for top in range(margin, side - margin, round(1.45 * size)):
        line = ""
        while draw.textlength(longer := f"{line}{_word(rng, rng.randint(2, 9))} ", font) < side - 2 * margin:
            line = longer
        draw.text((margin, top), line, "black", font)
    return image


def screentone(side: int, rng: Random) -> Image.Image:
    """Pure black dots on pure white, at 45°."""
    y, x = np.mgrid[:side, :side] * (2 * np.pi / rng.uniform(6, 9))
    grey = np.asarray(ImageOps.equalize(_photo(side, rng).convert("L")))
    return Image.fromarray(grey > 128 + 60 * (np.cos(x + y) + np.cos(x - y))).convert("RGB")


def pixel_art(side: int, rng: Random) -> Image.Image:
    small = _photo(side // rng.choice((6, 8, 12)), rng).quantize(
        16, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE
    )
    return small.convert("RGB").resize((side, side), Image.Resampling.NEAREST)


def dark_gradient(side: int, rng: Random) -> Image.Image:
    """A night sky, from nearly black to deep blue."""
    y, x = np.mgrid[:side, :side] / side
    glow = np.hypot(x - rng.random(), 1.2 - y)
    ramp = (glow.max() - glow) / np.ptp(glow)
    top, bottom = np.array((2, 3, 10)), np.array((rng.randint(10, 30), rng.randint(20, 40), 85))
    return Image.fromarray((top + ramp[..., None] * (bottom - top)).round().astype(np.uint8))


def on_page(image: Image.Image, page: str) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, page), image.convert("RGBA")).convert("RGB")


def _photo(side: int, rng: Random) -> Image.Image:
    photo = Image.open(Path(skimage.data.data_dir, rng.choice(_PHOTOS)))
    return ImageOps.fit(photo.convert("RGB"), (side, side), Image.Resampling.LANCZOS)


def _colour(rng: Random) -> tuple[int, int, int]:
    return rng.randint(20, 240), rng.randint(20, 240), rng.randint(20, 240)


def _word(rng: Random, length: int) -> str:
    return "".join(rng.choices("etaoinshrdlucmfwyp", k=length))


DRAWINGS: dict[str, Drawing] = {
    "logo, transparent": logo,
    "logo on white": logo_on_white,
    "sticker": sticker,
    "small subject on white": subject_on_white,
    "page of text": page_of_text,
    "screentone": screentone,
    "pixel art": pixel_art,
    "dark gradient": dark_gradient,
}
