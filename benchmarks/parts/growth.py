"""What does growing the mark buy, and does it change the look? On the trained denoisers."""

import math
from pathlib import Path
from statistics import median
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from grow_core import Mark, read_picture
from grow_core.embed.pixel_writer import PixelWriter
from grow_core.embed.writer import measure
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.signal.whitening import luma, soften
from grow_core.stress.edits import jpeg

from ..hosting import host, host_key
from ..jobs import Job, Plan, Row, where
from ..marking import LEDGER, finished, mark_for
from ..measures import fidelity
from ..sampling import Painter
from ..settings import SETTINGS
from ..tables import MISS, figure, mean, table
from ..trials import outcome

MAIN = "taef2-1mp"  # the setting that the targets are for
PICTURES = {MAIN: 12, "sd15": 6, "sd15-768": 1}  # few where a pass takes long on a CPU
WAYS = ("Sampler", "Save Image")
THUMBNAIL = "150 px thumbnail, JPEG 80"
# Known reads, with their targets. At shift 3, denoise 0.3 starts from t = 0.56, and 0.4 from 0.67.
COPIES = {"JPEG 15": None, THUMBNAIL: 90, "img2img, denoise 0.3": 95, "img2img, denoise 0.4": 80}
FURTHER = (
    "img2img, denoise 0.15",
    "img2img, denoise 0.5",
    "img2img by the other denoiser, 0.3",
    "hires pass, 0.3",
)
# Each with the least median z-score.
RUNS: dict[str, tuple[dict[str, Any], float | None]] = {
    "Euler": ({}, 25),
    "DPM++ 2M": ({"sampler_name": "dpmpp_2m"}, 25),
    "Heun": ({"sampler_name": "heun"}, 25),
    "UniPC": ({"sampler_name": "uni_pc"}, 25),
    "Euler ancestral": ({"sampler_name": "euler_ancestral"}, 18),
    "DPM++ 2M SDE": ({"sampler_name": "dpmpp_2m_sde"}, 18),
    "Euler, 4 steps": ({"steps": 4}, 18),
    "Euler, CFG 4": ({"cfg": 4.0}, None),
}
LOOKS = {MAIN: ("Euler",), "taef2": ("Euler ancestral",)}
SEEDS = 24
OCTAVES = (2, 4, 8, 16, 32, 64)  # the shortest period of each, in pixels
_CPU = torch.device("cpu")


def jobs(plan: Plan) -> list[Job]:
    some = {vae: plan.some(count, vae) for vae, count in PICTURES.items()}
    return [
        *(Job(survival, vae=vae, picture=picture) for vae in some for picture in some[vae]),
        *(Job(evidence, vae=MAIN, run=run, picture=picture) for run in RUNS for picture in some[MAIN]),
        *(
            Job(look, vae=vae, run=run, picture=p)
            for vae in LOOKS
            for run in LOOKS[vae]
            for p in plan.some(SEEDS)
        ),
        *(Job(every_sampler, vae=vae, picture=plan.pictures[0]) for vae in ("taef2", "sd15")),
        *(Job(further, vae=MAIN, picture=picture) for picture in plan.some(1, MAIN)),
    ]


def survival(vae: str, picture: Path) -> Row:
    mark, painter = mark_for(picture.name), Painter(vae, picture)
    painting, saved = painter.guided(mark), finished(painter.unguided(), mark)
    row: Row = {
        "passes": painting.passes,
        "marked": painting.notice["level"] == "ok",
        "z": z_score(painting.grown, mark),
    }
    for way, pixels in zip(WAYS, (painting.pixels, saved.marked if saved else None), strict=True):
        if pixels is not None:
            image, latent = to_image(pixels), painter.encoded(pixels)
            small = image.copy()
            small.thumbnail((150, 150), Image.Resampling.LANCZOS)
            copies = [to_pixels(jpeg(image, 15)), to_pixels(jpeg(small, 80))]
            copies += [painter.repainted(latent, denoise) for denoise in (0.3, 0.4)]
            row[way] = {name: outcome(copy, mark) for name, copy in zip(COPIES, copies, strict=True)}
    sizes = {"Sampler": fidelity(painting.grown, painting.pixels)}
    sizes |= {"Save Image": fidelity(saved.reference, saved.marked)} if saved else {}
    return row | {"fidelity": sizes, "cosine": _cosine(painter)}


def further(vae: str, picture: Path) -> Row:
    mark, painter, other = mark_for(picture.name), Painter(vae, picture), Painter(vae, picture, vae="sd15")
    saved, row = finished(painter.unguided(), mark), {}
    for way, pixels in zip(WAYS, (painter.guided(mark).pixels, saved.marked if saved else None), strict=True):
        if pixels is not None:
            latent = painter.encoded(pixels)
            size = [16 * round(1.25 * side / 16) for side in pixels.shape[1:]]
            larger = to_pixels(to_image(pixels).resize((size[1], size[0]), Image.Resampling.LANCZOS))
            copies = [painter.repainted(latent, denoise) for denoise in (0.15, 0.5)]
            copies += [
                other.repainted(other.encoded(pixels), 0.3),
                painter.repainted(painter.encoded(larger), 0.3),
            ]
            row[way] = {name: outcome(copy, mark) for name, copy in zip(FURTHER, copies, strict=True)}
    return row


def evidence(vae: str, run: str, picture: Path) -> Row:
    mark = mark_for(picture.name)
    return {"z": z_score(Painter(vae, picture).grown(mark, **RUNS[run][0]), mark)}


def look(vae: str, run: str, picture: Path) -> Row:
    """The unguided picture also meets several keys, since a model's own detail must match none."""
    painter, changes = Painter(vae, picture), RUNS[run][0]
    grown, unguided = painter.grown(mark_for(picture.name), **changes), painter.unguided(**changes)
    keys = [mark_for(f"{vae}/{run}/{picture.name}/{index}").key for index in range(4)]
    return {
        "grown": _look(grown),
        "unguided": _look(unguided),
        "p_values": [read_picture(unguided, key).p_value for key in keys],
    }


def every_sampler(vae: str, picture: Path) -> Row:
    """The power of the latent's detail over the same run's unguided, which needs no decode."""
    from comfy.samplers import KSampler

    painter, powers = Painter(vae, picture), {}
    patched = host().call(
        "GROWModelPatch", model=painter.model, key=host_key(mark_for(picture.name)), vae=painter.vae
    )
    for name in KSampler.SAMPLERS:
        # Stopped short of zero, so that there is no finish. The noise that is left is too faint to matter.
        inputs = painter.inputs | {
            "sampler_name": name,
            "steps": 12,
            "scheduler": "normal",
            "end_at_step": 11,
        }
        inputs |= {"noise_seed": inputs.pop("seed"), "return_with_leftover_noise": "enable"}
        ours, stock = (
            host().call("KSamplerAdvanced", model=model, **inputs)["samples"]
            for model in (patched, painter.model)
        )
        powers[name] = float(((ours - soften(ours)).norm() / (stock - soften(stock)).norm()).square())
    return {"powers": powers}


def z_score(pixels: Tensor, mark: Mark) -> float:
    """By the writer's measure. The reader's own figure exists only once the mark reads, and ends at 16."""
    return float(measure(PixelWriter(pixels, _CPU).view, mark).z_score)


def _cosine(painter: Painter) -> float:
    from comfy.sample import prepare_noise

    latent = painter.latent()["samples"]
    return float(
        F.cosine_similarity(latent.flatten(), prepare_noise(latent, painter.inputs["seed"]).flatten(), 0)
    )


def _look(pixels: Tensor) -> list[float]:
    """Luma's power in each octave, and then the share of smooth ground."""
    plane = luma(pixels.float())
    rows, columns = plane.shape
    window = torch.outer(torch.hann_window(rows), torch.hann_window(columns)).sqrt()
    power = torch.fft.fft2((plane - plane.mean()) * window, norm="forward").abs().square()
    periods = 1 / torch.hypot(torch.fft.fftfreq(rows)[:, None], torch.fft.fftfreq(columns))
    coarse = F.avg_pool2d(plane[None], 4)
    smooth = soften(soften((coarse - soften(coarse)).square())) < 1.5**2
    bands = [power[(periods >= least) & (periods < 2 * least)].sum() for least in OCTAVES]
    return [float(each) for each in (*bands, smooth.float().mean())]


def report(rows: list[Row]) -> list[str]:
    p_values = [p for row in where(rows, task="look") for p in row["p_values"]]
    return [
        f"Trained denoisers in ComfyUI: 20 Euler steps at CFG 1, unless another is named. Save Image "
        f"marks the same seed's unguided picture. Reads are known ones, with a ledger of {LEDGER:,}.",
        *(_survival(where(rows, vae=vae), vae) for vae in PICTURES if where(rows, task="survival", vae=vae)),
        _evidence(where(rows, task="evidence")),
        _looks(where(rows, task="look")),
        f"Of {len(p_values)} reads of unguided pictures, {sum(p <= 0.1 for p in p_values)} had p ≤ 0.1. "
        f"The least was {min(p_values, default=1):.2g}.",
        table(
            ["Power of detail over unguided", "Samplers", "Least", "Most"],
            [
                [
                    row["vae"],
                    len(powers),
                    *(
                        f"{powers[name]:.2f} ({name})"
                        for name in (min(powers, key=powers.get), max(powers, key=powers.get))
                    ),
                ]
                for row in where(rows, task="every_sampler")
                if (powers := row["powers"])
            ],
        ),
    ]


def _survival(rows: list[Row], vae: str) -> str:
    main, lines = where(rows, task="survival"), []
    for name in (*COPIES, *FURTHER):
        reads = [[row[way][name] for row in rows if name in row.get(way, ())] for way in WAYS]
        targets = (COPIES.get(name) if vae == MAIN else None, None)
        if reads[0]:
            lines.append([name, *map(_known, reads, targets)])
    for name, least in (("ssimulacra2", {MAIN: 88, "sd15": 75}.get(vae)), ("psnr", None)):
        means = (mean(row["fidelity"][way][name] for row in main if way in row["fidelity"]) for way in WAYS)
        lines.append(
            [
                name.upper(),
                *(figure(value, least=floor) for value, floor in zip(means, (least, None), strict=True)),
            ]
        )
    wrong = [sum(each["wrong"] for row in rows for each in row.get(way, {}).values()) for way in WAYS]
    lines += [
        [
            "Marked",
            *(
                f"{sum(count)} of {len(main)}"
                for count in ((row["marked"] for row in main), (WAYS[1] in row for row in main))
            ),
        ],
        ["Wrong texts", *(figure(count, 0, most=0) for count in wrong)],
        ["Median z-score before the finish", figure(median(row["z"] for row in main)), ""],
        ["VAE passes, mean", figure(mean(row["passes"] for row in main), 2, most=4), ""],
        ["Cosine of noise and latent", figure(mean(row["cosine"] for row in main), 2), ""],
    ]
    return table([SETTINGS[vae].title, *WAYS], lines)


def _known(reads: list[Row], target: float | None) -> str:
    count = sum(read["known"] for read in reads)
    return f"{count} of {len(reads)}, {figure(100 * count / max(1, len(reads)), 0, '%', target)}"


def _evidence(rows: list[Row]) -> str:
    settings = list(dict.fromkeys(row["vae"] for row in rows))

    def cell(run: str, vae: str) -> str:
        scores = [row["z"] for row in where(rows, run=run, vae=vae)]
        return figure(median(scores) if scores else math.nan, least=RUNS[run][1] if vae == MAIN else None)

    header = ["Median z-score before the finish", *(SETTINGS[vae].title for vae in settings)]
    return table(header, [[run, *(cell(run, vae) for vae in settings)] for run in RUNS])


def _looks(rows: list[Row]) -> str:
    lines = []
    for vae, run in dict.fromkeys((row["vae"], row["run"]) for row in rows):
        group = where(rows, vae=vae, run=run)
        grown, unguided = (
            torch.tensor([row[side] for row in group]).sum(0) for side in ("grown", "unguided")
        )
        changes = (100 * (grown / unguided - 1)).tolist()
        cells = (f"{change:+.1f}%" + f" {MISS}" * (abs(change) > 5) for change in changes)
        lines.append([f"{SETTINGS[vae].title}, {run}", len(group), *cells])
    return table(
        ["Grown over unguided", "Seeds", *(f"{least}–{2 * least} px" for least in OCTAVES), "Smooth ground"],
        lines,
    )
