"""The record: naming the picture that a copy shows, pointing to it once the mark has gone, and neither for
a stranger's picture."""

import hashlib
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Any

import torch
from PIL import Image, ImageOps

from grow_core import Key, Mark, Origin, TooPlainError, make_mark, mark_and_record, read_picture
from grow_core.format.constants import TILE
from grow_core.record.descriptor import LAYOUT
from grow_core.record.entry import Recorded
from grow_core.record.naming import lookalikes
from grow_core.record.recording import entry_on
from grow_core.signal.frame import frame_of
from grow_core.signal.geometry import Grid
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress.edits import Edit, crop, jpeg, resize, screenshot
from grow_core.stress.scenes import SCENES, staged
from grow_core.stress.transplant import transplant
from harness.stand_in import painters

from ..jobs import Job, Plan, Row, where
from ..marking import fill_ledger, secret_for
from ..series import SERIES, VARIANTS, lettered, stickered
from ..settings import SETTINGS
from ..tables import figure, mean, table
from ..trials import EDITS, REFUSED, accepted
from ..vaes import CACHE, vae_for
from .scenes import megapixel, neighbours

RECORDS, MANY = 5000, 100_000
STRANGERS = 42  # from each picture
_SIZES = {"512²": "sd15", "1 MP": "sdxl"}
_SHAPES = (512, 512), (1024, 1024), (832, 1216), (1216, 832), (1344, 768)
_POSTED = "resize 50%, JPEG 75", "crop 75%, resized back", "screenshot"
_LEVELS = 0.55, 0.67, 0.75  # from which img2img starts
# These start from the picture as it was before marking.
_UNMARKED: dict[str, Edit] = {
    "never marked": lambda image, _: jpeg(image, 80),
    "an avatar of 128 px": lambda image, _: jpeg(ImageOps.fit(image, (128, 128)), 80),
    "cropped to half the area": lambda image, rng: jpeg(crop(image, rng, 0.5**0.5, 0.5**0.5), 80),
    "mirrored": lambda image, _: jpeg(ImageOps.mirror(image), 80),
    "bordered": lambda image, rng: jpeg(screenshot(image, rng), 80),
}


def jobs(plan: Plan) -> list[Job]:
    if len(pool := list(plan.pictures)) < 2:
        return []
    each = [
        (picture, list(_SIZES)[index % 2], neighbours(plan, picture))
        for index, picture in enumerate(plan.some())
    ]
    return [
        *(
            Job(naming, picture=picture, size=size, others=others, pool=pool)
            for picture, size, others in each
        ),
        *(Job(strangers, picture=picture, pool=pool) for picture in plan.some()),
        Job(among_many, picture=pool[0], pool=pool),
    ]


@cache
def _halves(picture: Path) -> list[Image.Image]:
    """The left one fills the record, and the right one plays a stranger's pictures of the same subject."""
    width, height = (image := megapixel(picture)).size
    return [image.crop((left, 0, left + width // 2, height)) for left in (0, width // 2)]


def _view(image: Image.Image, rng: Random) -> Image.Image:
    """A part, in one of the shapes at a quarter of its size."""
    size = [side // 4 for side in rng.choice(_SHAPES)]
    scale = rng.uniform(0.4, 1) * min(image.width / size[0], image.height / size[1])
    part = crop(image, rng, scale * size[0] / image.width, scale * size[1] / image.height)
    return (ImageOps.mirror(part) if rng.random() < 0.5 else part).resize(size, Image.Resampling.BILINEAR)


def _filling(pool: Sequence[Path], word: int, count: int) -> Iterator[Recorded]:
    """Distinct views up to RECORDS, and then the same again at other shifts."""
    rng, views = Random(0), list[Recorded]()
    for index in range(count):
        if index < RECORDS:
            source = pool[index % len(pool)]
            view = entry_on(Grid(0, 0, 0), to_pixels(_view(_halves(source)[0], rng)), word)
            views.append(
                replace(view, width=4 * view.width, height=4 * view.height, name=source.name, sketch=b"")
            )
        across, down = rng.randrange(TILE), rng.randrange(TILE)
        yield replace(views[index % RECORDS], id=f"{index:016x}", shift_x=across, shift_y=down)


def _mark_in(folder: Path) -> Mark:
    return make_mark(Key("bench", secret_for("works"), folder), "@ada")


@contextmanager
def _studio(pool: Sequence[Path], count: int) -> Iterator[Mark]:
    """A mark whose record on disk has `count` entries of its message. That is built once, and copied."""
    stamp = hashlib.sha256(
        repr([LAYOUT, count, *((each.name, each.stat().st_size) for each in pool)]).encode()
    )
    if not (built := CACHE / "works" / stamp.hexdigest()[:16]).exists():
        built.parent.mkdir(parents=True, exist_ok=True)
        mark = _mark_in(building := Path(tempfile.mkdtemp(dir=built.parent)))
        fill_ledger(mark.key, [f"@{index:09}" for index in range(1, 1000)])
        mark.key.record.merge(_filling(pool, mark.word, count))
        with suppress(OSError):  # another worker was first
            building.rename(built)
    with tempfile.TemporaryDirectory() as folder:
        yield _mark_in(shutil.copytree(built, Path(folder, "bench")))


def _recorded(image: Image.Image, mark: Mark, name: str) -> Image.Image:
    return to_image(mark_and_record(to_pixels(image), mark, origin=Origin(name)).pixels)


def _repainted(image: Image.Image, level: float, side: int = 512) -> Image.Image:
    """Img2img from this noise level through TAEF2, with the picture as the trained denoiser's prompt."""
    size = [16 * round(each * side / (image.width * image.height) ** 0.5 / 16) for each in image.size]
    pixels, vae = to_pixels(image.resize(size, Image.Resampling.LANCZOS))[None] / 255, vae_for("taef2")
    latent, prompt, steps = vae.encode(pixels), painters.prompt_of(pixels), 6
    latent = torch.lerp(latent, torch.randn(latent.shape, generator=torch.Generator().manual_seed(0)), level)
    for left in range(steps, 0, -1):  # Euler
        latent = torch.lerp(
            latent, _painter()(latent, torch.tensor([level * left / steps]), prompt), 1 / left
        )
    return to_image(vae.decode(latent)[0])


@cache
def _painter() -> torch.nn.Module:
    return painters.FlowPainter()


def _outcome(image: Image.Image, mark: Mark, right: str = "itself", source: str = "") -> Row:
    """`source` names the other entries that were cut from the same picture."""
    reading = read_picture(to_pixels(image), mark.key)
    matches = [match for match in reading.matches if match.message == mark.message]
    named = {match.work.name for match in matches if match.work}
    listed = {work.name for match in matches for work in match.candidates}
    alike = {each.work.name for each in reading.resembles}
    return {
        "read": bool(matches),
        "named": named == {right},
        "listed": right in listed,
        "wrong": bool(named - {right}),
        "pointed": right in named | listed | alike,
        "stray": bool((listed | alike) - {*SERIES, source}),
    }


def naming(picture: Path, size: str, others: list[Path], pool: list[Path]) -> Row:
    setting, rng = SETTINGS[_SIZES[size]], Random(picture.name)
    plain, around = to_image(setting.load(picture)), [megapixel(other) for other in others]
    with _studio(pool, RECORDS - len(SERIES)) as mark:
        try:
            series = {
                name: _recorded(make(plain, rng, around[0]), mark, name) for name, make in SERIES.items()
            }
        except TooPlainError:
            return REFUSED
        image, outcome = series["itself"], partial(_outcome, mark=mark, source=picture.name)
        forged = [
            transplant(image, to_image(setting.load(each)), rng.choice([2, 4, 8])) for each in others[-4:]
        ]
        copies: dict[str, dict[Any, Image.Image]] = {
            "edits": {name: edit(image, Random(f"{picture.name}/{name}")) for name, edit in EDITS.items()},
            "scenes": {
                name: staged(each, image, rng, around).image
                for name, each in SCENES.items()
                if size == "1 MP"
            },
            "lettering": {str(rows): jpeg(lettered(image, rng, rows), 80) for rows in (5, 10, 20)},
            "stickers": {"three": jpeg(stickered(image, rng, around[0]), 80)},
            "unmarked": {name: edit(plain, rng) for name, edit in _UNMARKED.items()},
            "img2img": {str(level): _repainted(image, level) for level in _LEVELS if painters.present()},
            "transplants": dict(enumerate(forged + [jpeg(crop(each, rng, 0.7, 0.7), 80) for each in forged])),
        }
        return {
            **{kind: {name: outcome(copy) for name, copy in each.items()} for kind, each in copies.items()},
            "files": {name: outcome(file, right=name) for name, file in series.items()},
            "variants": {
                f"{name}, {edit}": outcome(EDITS[edit](series[name], rng), right=name)
                for name in VARIANTS
                for edit in _POSTED
            },
        }


def strangers(picture: Path, pool: list[Path]) -> Row:
    """Parts of the half that is not on record, and pictures that are painted anew from such parts."""
    rng = Random(picture.name)
    parts = [_view(_halves(picture)[1], rng) for _ in range(STRANGERS)]
    painted = [_repainted(part, 1.0, 256) for part in parts[:2] if painters.present()]
    with _studio(pool, RECORDS - len(SERIES)) as mark:
        frames = (frame_of(to_pixels(image), torch.device("cpu")) for image in parts + painted)
        return {
            "pointed": [[each.work.name for each in lookalikes(frame, mark.key.record)] for frame in frames]
        }


def among_many(picture: Path, pool: list[Path]) -> Row:
    """CPU time, with the record on disk."""
    with _studio(pool, MANY - 1) as mark:
        plain, others = megapixel(picture), [megapixel(each) for each in pool[1:9]]
        image, scene = (
            _recorded(plain, mark, "itself"),
            SCENES["collage of 9"](plain, Random(0), others).image,
        )
        marked, unmarked = (
            jpeg(resize(crop(each, Random(0), 0.75, 0.75), 0.6), 75) for each in (image, plain)
        )
        search = resize(scene, (2e6 / scene.width / scene.height) ** 0.5)

        def reading(shown: Image.Image, works: bool) -> float:
            return _seconds(partial(read_picture, to_pixels(shown), mark.key, works=works))

        frame = frame_of(to_pixels(unmarked), torch.device("cpu"))
        return {
            "naming": reading(marked, True) - reading(marked, False),
            "likeness": _seconds(partial(lookalikes, frame, mark.key.record)),
            "search": reading(search, False),
            "right": _outcome(marked, mark)["named"] and _outcome(unmarked, mark)["pointed"],
            "bytes": sum(file.stat().st_size for file in Path(mark.key.folder or "").glob("*.sqlite")) / MANY,
        }


def _seconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def report(rows: list[Row]) -> list[str]:
    named = accepted(where(rows, task="naming"))

    def results(kind: str, name: str | None = None) -> list[Row]:
        return [result for row in named for each, result in row[kind].items() if name in (None, each)]

    marked = {
        "The marked pictures themselves": ("files", 100),
        "Posted variants": ("variants", 95),
        "A third under lettering": ("lettering", 95),
        "A third under stickers": ("stickers", 95),
        "The four suites of edits": ("edits", 98),
        "Scenes": ("scenes", None),
    }
    unmarked = {name: results("unmarked", name) for name in _UNMARKED}
    unmarked |= {f"img2img from t = {level}": results("img2img", str(level)) for level in _LEVELS}
    forged = [each for each in results("transplants") if each["read"]]
    others = [bool(each) for row in where(rows, task="strangers") for each in row["pointed"]]
    return [
        f"Each picture is one of a series of {len(SERIES)}, among {RECORDS:,} entries of one message.",
        table(
            ["Copies", "Tried", "That read", "Of those, named", "A candidate", "Named wrongly"],
            [[title, *_named(results(kind), least)] for title, (kind, least) in marked.items()],
        ),
        table(
            ["Copies", "Tried", "That read", "Pointed to", "With an unrelated picture"],
            [[title, *_pointed(each)] for title, each in unmarked.items()],
        ),
        table(
            ["Not the artist's", "Tried", "Named or pointed to"],
            [
                [
                    "Copied marks that read",
                    len(forged),
                    figure(_count(forged, "pointed", "wrong", "stray"), 0, most=0),
                ],
                ["Pictures of like subjects", len(others), figure(sum(others), 0, most=len(others) // 1000)],
            ],
        ),
        table(
            [f"Right among {MANY:,}", "A whole search", "Naming", "Likeness", "Bytes an entry"],
            [
                [
                    row["right"],
                    figure(row["search"], 2, " s"),
                    *(
                        figure(row[kind], 2, " s", most=round(row["search"], 2))
                        for kind in ("naming", "likeness")
                    ),
                    figure(row["bytes"], 0, most=6144),
                ]
                for row in where(rows, task="among_many")
            ],
        ),
    ]


def _count(results: list[Row], *kinds: str) -> int:
    return sum(any(result[kind] for kind in kinds) for result in results)


def _named(results: list[Row], least: float | None) -> list[object]:
    read = [result for result in results if result["read"]]
    rate = figure(100 * mean(result["named"] for result in read), 1, "%", least)
    return [len(results), len(read), rate, _count(read, "listed"), figure(_count(read, "wrong"), 0, most=0)]


def _pointed(results: list[Row]) -> list[object]:
    rate = figure(100 * mean(result["pointed"] for result in results), 1, "%", 95)
    return [len(results), _count(results, "read"), rate, _count(results, "stray", "wrong")]
