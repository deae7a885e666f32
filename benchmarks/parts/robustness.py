"""Fidelity and survival, for both VAEs and both ways in."""

import math
from pathlib import Path

from grow_core.stress.edits import SUITES

from ..jobs import Job, Plan, Row, where
from ..marking import LEDGER, STRONG, VARIANTS, decoded, mark_for, pair_for, vae_for
from ..settings import SETTINGS
from ..tables import average, figure, rate, rates, table
from ..trials import EDITS, REFUSED, accepted, outcome, trial, wrong_texts

ROUND_TRIPS = 4
PLAIN_SDXL = 6  # pictures: each costs a decode of a megapixel
ROUND_TRIP = "round trip through the SDXL VAE"
TITLES = {"sd15": "SD, 512²", "sdxl": "SDXL, one megapixel"}

# By strength. What has no target is only reported.
_LEAST: dict[float, dict[str, float]] = {
    1.0: {"psnr sd15": 33, "psnr sdxl": 38, "ssim sd15": 0.95, "ssim sdxl": 0.97}
    | {"known light": 100, "known posting": 99, "known paper": 98, "blind light": 95},
    STRONG: {"psnr sd15": 30, "psnr sdxl": 35, "known light": 100, "known posting": 100, "known paper": 100}
    | {"blind light": 100, "blind posting": 95, "blind paper": 95},
}
_BLOTCH = 1.5
_EDIT_SLACK = 10  # points by which one edit may fall below its suite's target
_MOST_REFUSED = 2
_KINDS = ("known", "blind")


def jobs(plan: Plan) -> list[Job]:
    # Variant by variant, so that two workers never decode the same reference at once.
    return [
        Job(suites, vae=vae, variant=variant, picture=picture)
        for vae in SETTINGS
        for variant in VARIANTS
        for picture in plan.some(PLAIN_SDXL if (vae, variant) == ("sdxl", "plain") else None, vae)
    ] + [
        Job(round_trip, vae="sd15", variant=variant, picture=picture)
        for variant in ("sampler", "image")
        for picture in plan.some(ROUND_TRIPS)
    ]


def suites(vae: str, variant: str, picture: Path) -> Row:
    mark = mark_for(picture.name)
    return trial(pair_for(vae, variant, picture, mark), mark, EDITS, picture.name)


def round_trip(vae: str, variant: str, picture: Path) -> Row:
    mark = mark_for(picture.name)
    pair = pair_for(vae, variant, picture, mark)
    if pair is None:
        return REFUSED
    return {
        "edits": {ROUND_TRIP: outcome(decoded("sdxl", vae_for("sdxl").encode(pair.marked[None] / 255)), mark)}
    }


def report(rows: list[Row]) -> list[str]:
    blocks = [
        "The sampler runs on the stand-in denoiser at zero spread, its worst case, against the same run at "
        f"strength 0. Strong is strength {STRONG}. The plain path uses nothing learned for the VAE, and has "
        f"no targets. Each picture has its own key and message; known reads use a ledger of {LEDGER:,}. "
        "Targets are in brackets, and means leave out refused pictures."
    ]
    for vae in SETTINGS:
        if found := where(rows, task="suites", vae=vae):
            blocks += [f"### {TITLES[vae]}", *tables(found, vae)]
    if trips := where(rows, task="round_trip"):
        lines = [
            (VARIANTS[name].title, len(accepted(group)), rates(group, [ROUND_TRIP]), wrong_texts(group))
            for name, group in by_variant(trips).items()
        ]
        header = ["512²", "Pictures", "Known / blind, %", "Wrong texts"]
        blocks += ["### Round trip through the SDXL VAE", table(header, lines)]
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
        table(["PSNR, blotch, known / blind % outside the hard suite", *titles], pictures),
    ]


def _summary(rows: list[Row], vae: str | None, variant: str) -> dict[str, object]:
    targeted = vae is not None and not VARIANTS[variant].plain
    least = _LEAST[VARIANTS[variant].strength] if targeted else {}
    unseen = _BLOTCH if targeted and VARIANTS[variant].strength == 1 else None
    refused = [row["picture"] for row in rows if row.get("refused")]
    blotches = [row["blotch"] for row in accepted(rows) if not math.isnan(row["blotch"])]
    cells: dict[str, object] = {
        "Pictures marked": len(accepted(rows)),
        "Refused": " ".join([figure(len(refused), 0, most=_MOST_REFUSED if targeted else None), *refused]),
        "PSNR, dB": figure(average(rows, "psnr"), least=least.get(f"psnr {vae}")),
        "SSIM": figure(average(rows, "ssim"), 3, least=least.get(f"ssim {vae}")),
        "Blotch": figure(average(rows, "blotch"), 2, most=unseen),
        "Blotch, worst picture": figure(max(blotches, default=math.nan), 2),
    }
    for kind in _KINDS:
        for suite, edits in SUITES.items():
            target = least.get(f"{kind} {suite}")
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
    return f"{figure(rows[0]['psnr'])}, {figure(rows[0]['blotch'], 2)}, {rates(rows, targeted)}"
