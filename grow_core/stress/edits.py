"""What happens to pictures once they are shared, as suites of edits on RGB images."""

import io
import math
from collections.abc import Callable
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont

type Edit = Callable[[Image.Image, Random], Image.Image]

_BICUBIC = Image.Resampling.BICUBIC
_LANCZOS = Image.Resampling.LANCZOS


def jpeg(image: Image.Image, quality: int) -> Image.Image:
    return _recompress(image, "JPEG", quality=quality, subsampling="4:2:0")


def webp(image: Image.Image, quality: int) -> Image.Image:
    return _recompress(image, "WEBP", quality=quality)


def resize(image: Image.Image, scale: float, resample: Image.Resampling = _LANCZOS) -> Image.Image:
    return image.resize(_scaled(image, scale, scale), resample)


def fit_width(image: Image.Image, width: int) -> Image.Image:
    return resize(image, width / image.width)


def stretch(image: Image.Image, rng: Random) -> Image.Image:
    """Each axis by its own factor of 0.8 to 1.25, as likely shrunk as grown."""
    across, down = (1.25 ** rng.uniform(-1, 1) for _ in range(2))
    return image.resize(_scaled(image, across, down), _LANCZOS)


def crop(image: Image.Image, rng: Random, across: float, down: float) -> Image.Image:
    """Keep these shares of the width and height, from a random place."""
    width, height = _scaled(image, across, down)
    left, top = rng.randint(0, image.width - width), rng.randint(0, image.height - height)
    return image.crop((left, top, left + width, top + height))


def crop_to_aspect(image: Image.Image, rng: Random, aspect: float) -> Image.Image:
    """The largest window of this width over height, from a random place."""
    across = aspect * image.height / image.width
    return crop(image, rng, min(across, 1), min(1 / across, 1))


def screenshot(image: Image.Image, rng: Random) -> Image.Image:
    """Shrunk to 0.83, anywhere on a flat ground 30% larger than that."""
    shown = resize(image, 0.83)
    ground = Image.new("RGB", _scaled(shown, 1.3, 1.3), (rng.randrange(256),) * 3)
    left, top = rng.randint(0, ground.width - shown.width), rng.randint(0, ground.height - shown.height)
    ground.paste(shown, (left, top))
    return ground


def straighten(image: Image.Image, degrees: float) -> Image.Image:
    """Rotate, then crop to the largest frame of the same shape that has no empty corner."""
    angle = math.radians(abs(degrees))
    share = 1 / (math.cos(angle) + math.sin(angle) * max(image.size) / min(image.size))
    left, top = (min(math.ceil(side * (1 - share) / 2), (side - 1) // 2) for side in image.size)
    return image.rotate(degrees, _BICUBIC).crop((left, top, image.width - left, image.height - top))


def caption(image: Image.Image) -> Image.Image:
    """White words on a black bar over the bottom 15%."""
    bar = Image.new("RGB", _scaled(image, 1, 0.15))
    font = ImageFont.load_default(max(bar.height // 3, 1))
    ImageDraw.Draw(bar).text((bar.width / 2, bar.height / 2), "Look what I found", "white", font, "mm")
    captioned = image.copy()
    captioned.paste(bar, (0, image.height - bar.height))
    return captioned


def punch(image: Image.Image, factor: float) -> Image.Image:
    """More contrast and more saturation."""
    return ImageEnhance.Color(ImageEnhance.Contrast(image).enhance(factor)).enhance(factor)


def brighten(image: Image.Image, factor: float) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(factor)


def noise(image: Image.Image, rng: Random, sigma: float) -> Image.Image:
    """Clipped Gaussian noise; `sigma` is a share of the full range."""
    pixels = np.asarray(image)
    grain = np.random.default_rng(rng.getrandbits(64)).standard_normal(pixels.shape, np.float32)
    return Image.fromarray((pixels + 255 * sigma * grain).round().clip(0, 255).astype(np.uint8))


def perspective(image: Image.Image, rng: Random, share: float) -> Image.Image:
    """Fill the frame from a quadrilateral whose corners lie up to `share` of a side inside it."""
    rows, sources = [], []
    for right, bottom in ((0, 0), (1, 0), (1, 1), (0, 1)):
        x, y = right * image.width, bottom * image.height
        u = abs(right - rng.uniform(0, share)) * image.width
        v = abs(bottom - rng.uniform(0, share)) * image.height
        rows += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
        sources += [u, v]
    homography = np.linalg.solve(np.array(rows), np.array(sources)).tolist()
    return image.transform(image.size, Image.Transform.PERSPECTIVE, homography, _BICUBIC)


def _scaled(image: Image.Image, across: float, down: float) -> tuple[int, int]:
    return max(round(image.width * across), 1), max(round(image.height * down), 1)


def _recompress(image: Image.Image, kind: str, **options: int | str) -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return Image.open(buffer).convert("RGB")


SUITES: dict[str, dict[str, Edit]] = {
    "light": {
        "unedited": lambda image, _: image.copy(),
        "JPEG 90": lambda image, _: jpeg(image, 90),
        "JPEG 75": lambda image, _: jpeg(image, 75),
        "WebP 80": lambda image, _: webp(image, 80),
        "resize 75%": lambda image, _: resize(image, 0.75),
        "resize 200%": lambda image, _: resize(image, 2),
        "mirror": lambda image, _: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        "quarter turn": lambda image, _: image.transpose(Image.Transpose.ROTATE_90),
    },
    "posting": {
        "resize 50%, JPEG 75": lambda image, _: jpeg(resize(image, 0.5), 75),
        "resize 60%, nearest": lambda image, _: resize(image, 0.6, Image.Resampling.NEAREST),
        "crop 4:5, 1080 wide, JPEG 75": lambda image, rng: jpeg(
            fit_width(crop_to_aspect(image, rng, 4 / 5), 1080), 75
        ),
        "stretch": stretch,
        "screenshot": screenshot,
        "rotate 3°, cropped": lambda image, _: straighten(image, 3),
        "caption bar": lambda image, _: caption(image),
        "greyscale": lambda image, _: image.convert("L").convert("RGB"),
        "contrast and saturation": lambda image, _: punch(image, 1.3),
        "sharpen": lambda image, _: image.filter(ImageFilter.SHARPEN),
    },
    "paper": {
        "JPEG 25": lambda image, _: jpeg(image, 25),
        "rotate 75°": lambda image, _: image.rotate(75, _BICUBIC),
        "crop 75%, resized back": lambda image, rng: crop(image, rng, 0.75, 0.75).resize(
            image.size, _LANCZOS
        ),
        "blur 4": lambda image, _: image.filter(ImageFilter.GaussianBlur(4)),
        "noise 0.05": lambda image, rng: noise(image, rng, 0.05),
        "brightness 50%": lambda image, _: brighten(image, 0.5),
        "brightness 200%": lambda image, _: brighten(image, 2),
    },
    "hard": {
        "crop 50%": lambda image, rng: crop(image, rng, 0.5, 0.5),
        "resize 25%": lambda image, _: resize(image, 0.25),
        "noise 0.1": lambda image, rng: noise(image, rng, 0.1),
        "brightness 600%": lambda image, _: brighten(image, 6),
        "crop 75%, resize 60%, JPEG 50": lambda image, rng: jpeg(
            resize(crop(image, rng, 0.75, 0.75), 0.6), 50
        ),
        "perspective": lambda image, rng: perspective(image, rng, 0.05),
    },
}
