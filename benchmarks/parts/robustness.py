"""Fidelity and survival, for each VAE and each way in."""

import math
from pathlib import Path

from grow_core.stress.edits import SUITES

from ..jobs import Job, Plan, Row, where
from ..marking import LEDGER, STRONG, VARIANTS, mark_for, pair_for
from ..settings import SETTINGS
from ..tables import average, figure, mean, rate, rates, table
from ..trials import EDITS, accepted, trial, wrong_texts

# Mark Image is the same whatever the VAE. No denoiser paints in SDXL's latent, so nothing grows there.
RUNS = {
    "sd15": tuple(VARIANTS),
    "sdxl": ("image", "image-strong", "ungrown"),
    "taef2": ("sampler", "sampler-strong", "ungrown"),
    "taef2-1mp": ("sampler", "ungrown"),
    "taef2-large": ("sampler",),
}
_HALVED = ("sampler", "sampler-strong", "ungrown", "estimate")  # these take at most every second picture

# What has no target is only reported.
_RATES = {"known light": 100, "known posting": 99, "known paper": 98, "blind light": 95}
_USUAL = {"psnr sd15": 33, "psnr sdxl": 38, "ssim sd15": 0.95, "ssim sdxl": 0.97, **_RATES}
_STRONG = {"psnr sd15": 30, "psnr sdxl": 35, "blind light": 100, "blind posting": 95, "blind paper": 95} | {
    f"known {suite}": 100 for suite in ("light", "posting", "paper")
}
_LEAST: dict[str, dict[str, float]] = {
    "sampler": {**_RATES},
    "ungrown": {**_USUAL, "psnr sd15": 40, "psnr sdxl": 43, "psnr taef2": 44, "psnr taef2-1mp": 47},
    "image": {**_USUAL, "ssimulacra2 sd15": 85, "ssimulacra2 sdxl": 92, "worst sdxl": 88}
    | {"known hard sd15": 92, "known hard sdxl": 97},
    "estimate": {**_USUAL},
    "sampler-strong": {**_STRONG},
    "image-strong": {**_STRONG},
}
_BLOTCH = {"sampler": 1.5, "image": 1.5, "estimate": 1.5, "ungrown": 1.5}
_EDIT_SLACK = 10  # points by which one edit may fall below its suite's target
_MOST_REFUSED = 2
_KINDS = ("known", "blind")


def jobs(plan: Plan) -> list[Job]:
    # Variant by variant, so that two workers never decode the same reference at once.
    return [
        Job(suites, vae=vae, variant=variant, picture=picture)
        for vae, variants in RUNS.items()
        for variant in variants
        for picture in plan.some(vae=vae)[:: 2 if variant in _HALVED and SETTINGS[vae].every == 1 else 1]
    ]


def suites(vae: str, variant: str, picture: Path) -> Row:
    mark = mark_for(picture.name)
    return trial(pair_for(vae, variant, picture, mark), mark, EDITS, picture.name)


def report(rows: list[Row]) -> list[str]:
    blocks = [
        "The sampler runs on a trained denoiser. Its fidelity is the finish's, against the grown picture. "
        f"Strong is strength {STRONG}. Each picture has its own key and message. Known reads use "
        f"a ledger of {LEDGER:,}. Targets are in brackets, and means leave out refused pictures."
    ]
    for vae in SETTINGS:
        if found := where(rows, task="suites", vae=vae):
            blocks += [f"### {SETTINGS[vae].title}", *tables(found, vae)]
    return blocks


def by_variant(rows: list[Row]) -> dict[str, list[Row]]:
    return {name: group for name in VARIANTS if (group := where(rows, variant=name))}


def tables(rows: list[Row], vae: str | None) -> list[str]:
    """The summary, each edit, and each picture. Without a `vae`, there are no targets."""
    groups = by_variant(rows)
    titles = [VARIANTS[name].title for name in groups]
    columns = [_summary(group, vae, name) for name, group in groups.items()]
    edits = [
        [f"{suite}: {edit}", *(rates(group, [edit]) for group in groups.values())]
        for suite in SUITES
        for edit in SUITES[suite]
    ]
    pictures = [
        [name, *(_picture(where(group, picture=name)) for group in groups.values())]
        for name in dict.fromkeys(row["picture"] for row in rows)
    ]
    return [
        table(["", *titles], [[label, *(column[label] for column in columns)] for label in columns[0]]),
        table(["Known / blind, %", *titles], edits),
        table(["PSNR, SSIMULACRA2, known / blind % outside the hard suite", *titles], pictures),
    ]


def _summary(rows: list[Row], vae: str | None, variant: str) -> dict[str, object]:
    targeted = vae is not None and variant in _LEAST
    least, unseen = (_LEAST[variant], _BLOTCH.get(variant)) if targeted else ({}, None)
    checked = VARIANTS[variant].sampler and VARIANTS[variant].connected
    errors = [abs(row["margin"] / row["read"] - 1) if row["read"] else math.inf for row in accepted(rows)]
    refused = [row["picture"] for row in rows if row.get("refused")]
    blotches = [row["blotch"] for row in accepted(rows) if not math.isnan(row["blotch"])]
    scores = [row["ssimulacra2"] for row in accepted(rows)]
    cells: dict[str, object] = {
        "Pictures marked": len(accepted(rows)),
        "Refused": " ".join([figure(len(refused), 0, most=_MOST_REFUSED if targeted else None), *refused]),
        "PSNR, dB": figure(average(rows, "psnr"), least=least.get(f"psnr {vae}")),
        "SSIM": figure(average(rows, "ssim"), 3, least=least.get(f"ssim {vae}")),
        "SSIMULACRA2": figure(average(rows, "ssimulacra2"), least=least.get(f"ssimulacra2 {vae}")),
        "SSIMULACRA2, worst picture": figure(min(scores, default=math.nan), least=least.get(f"worst {vae}")),
        "Butteraugli": figure(average(rows, "butteraugli"), 2),
        "Blotch": figure(average(rows, "blotch"), 2, most=unseen),
        "Blotch, worst picture": figure(max(blotches, default=math.nan), 2),
        "Margin shown": figure(average(rows, "margin"), 2),
        "Its error against the decoded picture's, mean": figure(
            100 * mean(errors), 1, "%", most=10 if checked else None
        ),
        "Its error, worst picture": figure(100 * max(errors, default=math.nan), 1, "%"),
        "VAE passes, mean": figure(average(rows, "passes"), 2, most=4 if checked and targeted else None),
    }
    for kind in _KINDS:
        for suite, edits in SUITES.items():
            target = least.get(f"{kind} {suite}", least.get(f"{kind} {suite} {vae}"))
            worst = min(rate(rows, kind, [edit]) for edit in edits)
            cells[f"{kind.title()}, {suite}"] = figure(rate(rows, kind, edits), 1, "%", target)
            if suite != "hard":
                floor = None if target is None else target - _EDIT_SLACK
                cells[f"{kind.title()}, {suite}, worst edit"] = figure(worst, 0, "%", floor)
    return cells | {"Wrong texts": figure(wrong_texts(rows), 0, most=0)}


def _picture(rows: list[Row]) -> str:
    if not accepted(rows):
        return "refused" if rows else ""
    targeted = [edit for edit in EDITS if edit not in SUITES["hard"]]
    return f"{figure(rows[0]['psnr'])}, {figure(rows[0]['ssimulacra2'])}, {rates(rows, targeted)}"
