"""Naming the recorded picture that a copy shows, and refusing to name one under a transplanted mark."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from grow_core import Key, Mark, make_mark, read_picture
from grow_core.format.constants import TILE
from grow_core.record.entry import Recorded
from grow_core.record.recording import Grid, Origin, entry_on, record_picture
from grow_core.record.sketches import header_of, levels_of
from grow_core.signal.frame import frame_of
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress.edits import crop, jpeg, resize
from grow_core.stress.scenes import SCENES, staged
from grow_core.stress.transplant import transplant

from ..jobs import Job, Plan, Row, where
from ..marking import fill_ledger, finished, secret_for
from ..settings import SETTINGS
from ..tables import figure, mean, table
from ..trials import EDITS, REFUSED, accepted
from .scenes import megapixel, neighbours

RECORDS, MANY = 5000, 100_000
_VIEWS = 600  # distinct pictures among the other records. Each stands at several shifts of the mark
_TARGETS = 4  # pictures that each mark is transplanted onto
_SIZES = {"512²": "sd15", "1 MP": "sdxl"}


def _repainted(image: Image.Image, rng: Random, other: Image.Image) -> Image.Image:
    """A twenty-fifth of the area, as inpainting would."""
    patch, result = crop(other.resize(image.size), rng, 0.2, 0.2), image.copy()
    result.paste(
        patch, (rng.randrange(image.width - patch.width), rng.randrange(image.height - patch.height))
    )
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


_NEAR: dict[str, Callable[[Image.Image, Random, Image.Image], Image.Image]] = {
    "repainted": _repainted,
    "varied": _varied,
    "graded": lambda image, *_: ImageEnhance.Color(image.point(lambda v: 255 * (v / 255) ** 0.9)).enhance(
        1.2
    ),
    "reframed": lambda image, rng, _: crop(image, rng, 0.9, 0.9).resize(image.size, Image.Resampling.LANCZOS),
}


def jobs(plan: Plan) -> list[Job]:
    pictures = list(plan.pictures)
    if len(pictures) < 2:
        return []
    return [
        *(
            Job(
                naming,
                picture=picture,
                size=list(_SIZES)[index % 2],
                others=neighbours(plan, picture),
                pool=pictures,
            )
            for index, picture in enumerate(plan.some())
        ),
        Job(among_many, picture=pictures[0], pool=pictures),
    ]


@cache
def _views(pool: tuple[Path, ...]) -> list[tuple[Path, Recorded]]:
    """Crops of the pool's pictures, in four shapes and two sizes, as records with no shift yet."""
    rng, views = Random(0), []
    for index in range(_VIEWS):
        source = pool[index % len(pool)]
        size = rng.choice([(512, 512), (1024, 1024), (832, 1216), (1216, 832)])
        image = crop(megapixel(source).reduce(2), rng, *[rng.uniform(0.4, 0.9)] * 2)
        image = ImageOps.fit(
            ImageOps.mirror(image) if rng.random() < 0.5 else image, size, Image.Resampling.BILINEAR
        )
        pixels = to_pixels(image)
        grid = Grid(0, rng.randrange(TILE), rng.randrange(TILE))
        views.append((source, entry_on(grid, pixels, 0, frame_of(pixels, pixels.device))))
    return views


def _others(views: Sequence[Recorded], mark: Mark, count: int) -> Iterator[Recorded]:
    """The views, again and again with the mark's tile moved by whole blocks."""
    rng = Random(1)
    for index in range(count):
        view = views[index % len(views)]
        header = np.frombuffer(header_of(view.sketch), ">u2").copy()
        pitch, (down, across) = int(header[1]), (8 * rng.randrange(8), 8 * rng.randrange(8))
        header[4:] = (header[4:] + np.array([down, across]) // pitch) % (TILE // pitch)
        yield replace(
            view,
            id=f"{index:016x}",
            word=mark.word,
            shift_x=(view.shift_x + across) % TILE,
            shift_y=(view.shift_y + down) % TILE,
            sketch=header.tobytes() + levels_of([view.sketch]).astype(np.uint8).tobytes(),
            name=f"other {index}",
        )


def _mark(seed: str, folder: Path | None = None) -> Mark:
    key = Key("bench", secret_for(seed), folder)
    fill_ledger(key, [f"@{index:09}" for index in range(1, 1000)])
    return make_mark(key, "@ada")


def _recorded(image: Image.Image, mark: Mark, name: str) -> Image.Image | None:
    if (pair := finished(to_pixels(image), mark)) is None:
        return None
    record_picture(pair.marked, mark, Origin(name))
    return to_image(pair.marked)


def naming(picture: Path, size: str, others: list[Path], pool: list[Path]) -> Row:
    mark, rng, setting = _mark(picture.name), Random(picture.name), SETTINGS[_SIZES[size]]
    plain, around = to_image(setting.load(picture)), [megapixel(other) for other in others]
    if (image := _recorded(plain, mark, "itself")) is None:
        return REFUSED
    for name, change in _NEAR.items():
        _recorded(change(plain, rng, around[0]), mark, name)
    # The artist never made the pictures that the mark is transplanted onto.
    targets = others[-_TARGETS:]
    forged = [transplant(image, to_image(setting.load(target)), rng.choice([2, 4, 8])) for target in targets]
    forged += [jpeg(resize(crop(each, rng, 0.7, 0.7), 0.8), 80) for each in forged]
    # In a short record, the picture that a mark was lifted from is always among those compared.
    alone = {f"alone {index}": _outcome(copy, mark) for index, copy in enumerate(forged[: len(targets)])}
    views = [view for source, view in _views(tuple(pool)) if source not in targets]
    mark.key.record.merge(_others(views, mark, RECORDS - mark.key.record.count()))

    copies = {name: edit(image, Random(f"{picture.name}/{name}")) for name, edit in EDITS.items()}
    scenes = {
        name: staged(scene, image, rng, around).image for name, scene in SCENES.items() if size == "1 MP"
    }
    return {
        "edits": {name: _outcome(copy, mark) for name, copy in copies.items()},
        "scenes": {name: _outcome(copy, mark) for name, copy in scenes.items()},
        "transplants": alone | {str(index): _outcome(copy, mark) for index, copy in enumerate(forged)},
    }


def _outcome(image: Image.Image, mark: Mark) -> Row:
    matches = [
        each for each in read_picture(to_pixels(image), mark.key).matches if each.message == mark.message
    ]
    return {"read": bool(matches), "works": sorted({str(each.work.name) for each in matches if each.work})}


def among_many(picture: Path, pool: list[Path]) -> Row:
    """CPU time, with the record on disk."""
    with tempfile.TemporaryDirectory() as folder:
        mark = _mark(picture.name, Path(folder))
        if (image := _recorded(megapixel(picture), mark, "itself")) is None:
            return REFUSED
        mark.key.record.merge(_others([view for _, view in _views(tuple(pool))], mark, MANY - 1))
        copy = jpeg(resize(crop(image, Random(0), 0.75, 0.75), 0.6), 75)
        scene = SCENES["collage of 9"](megapixel(picture), Random(0), [megapixel(each) for each in pool[1:9]])
        unmarked = resize(scene.image, (2e6 / scene.image.width / scene.image.height) ** 0.5)

        def seconds(shown: Image.Image, works: bool) -> float:
            pixels, times = to_pixels(shown), []
            for _ in range(3):
                start = time.process_time()
                read_picture(pixels, mark.key, works=works)
                times.append(time.process_time() - start)
            return min(times)

        return {
            "naming": seconds(copy, True) - seconds(copy, False),
            "search": seconds(unmarked, True),
            "bytes": Path(folder, "record.sqlite").stat().st_size / MANY,
            **_outcome(copy, mark),
        }


def report(rows: list[Row]) -> list[str]:
    named = accepted(where(rows, task="naming"))

    def read(kind: str, rows: list[Row]) -> list[list[str]]:
        return [each["works"] for row in rows for each in row[kind].values() if each["read"]]

    groups = {f"Edits, {size}": read("edits", where(named, size=size)) for size in _SIZES}
    groups |= {"Scenes": read("scenes", named)}
    groups |= {"All": [works for each in groups.values() for works in each]}
    forged = read("transplants", named)
    return [
        f"Each picture has {len(_NEAR)} near-duplicates among {RECORDS:,} records of one message.",
        table(
            ["Copies", "That read", "Right picture", "A near-duplicate", "Another picture", "None"],
            [_line(name, works) for name, works in groups.items()],
        ),
        table(
            ["Transplants", "That read", "Passed as a work"],
            [
                [
                    sum(len(row["transplants"]) for row in named),
                    len(forged),
                    figure(sum(map(bool, forged)), 0, most=0),
                ]
            ],
        ),
        table(
            [f"Among {MANY:,} records", "Naming", "A whole search", "Ratio", "Bytes a record"],
            [
                [
                    ", ".join(row["works"]) or "none",
                    *(figure(row[kind], 2, " s") for kind in ("naming", "search")),
                    figure(row["naming"] / row["search"], 2, most=1),
                    figure(row["bytes"], 0, most=6144),
                ]
                for row in accepted(where(rows, task="among_many"))
            ],
        ),
    ]


def _line(name: str, results: list[list[str]]) -> list[object]:
    return [
        name,
        len(results),
        figure(100 * mean(works == ["itself"] for works in results), 1, "%", 98 if name == "All" else None),
        sum(any(work in _NEAR for work in works) for works in results),
        sum(any(work.startswith("other") for work in works) for works in results),
        results.count([]),
    ]
