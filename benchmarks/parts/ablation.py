"""Does progressive guidance pay? Four schedules on the stand-in, at several spreads."""

from pathlib import Path

from grow_core import Guide, Settings, measure

from ..jobs import Job, Plan, Row, where
from ..marking import Pair, decoded, latent_of, mark_for, sample, schedule
from ..settings import SETTINGS
from ..tables import average, figure, rates, table
from ..trials import HANDFUL, trial

PICTURES = 3  # each costs five decodes at every spread but zero
STEPS = 20
SPREADS = (0.0, 0.2, 0.5)
SCHEDULES = {
    "early only": Settings(hold=False),
    "early and hold": Settings(),
    "late": Settings(start_percent=0.5, end_percent=1.0),
    "one step": Settings(start_percent=1 - 1 / STEPS, end_percent=1.0),
}


def jobs(plan: Plan) -> list[Job]:
    return [Job(schedules, vae="sd15", picture=p, spread=s) for s in SPREADS for p in plan.some(PICTURES)]


def schedules(vae: str, picture: Path, spread: float) -> Row:
    mark, family, sigmas = mark_for(picture.name), SETTINGS[vae].family, schedule(STEPS)
    centre = latent_of(vae, picture)
    reference = decoded(vae, sample(centre, sigmas, spread=spread)[0])
    runs = {
        name: sample(centre, sigmas, Guide(mark, family, settings, sigmas), spread)
        for name, settings in SCHEDULES.items()
    }
    whole = runs["one step"][1].norm()
    results = {}
    for name, (latent, last) in runs.items():
        pair = Pair(reference, decoded(vae, latent), measure(latent, mark, family)[0].ratio)
        results[name] = trial(pair, mark, HANDFUL, picture.name) | {"last": float(last.norm() / whole)}
    return {"schedules": results}


def report(rows: list[Row]) -> list[str]:
    lines = [
        [
            spread,
            name,
            len(group),
            figure(average(group, "psnr")),
            figure(average(group, "margin"), 2),
            rates(group, HANDFUL),
            figure(100 * average(group, "last"), 0, "%"),
        ]
        for spread in SPREADS
        for name in SCHEDULES
        if (group := [row["schedules"][name] for row in where(rows, spread=spread)])
    ]
    header = ["Spread", "Schedule", "Pictures", "PSNR", "Margin", "Known / blind, %", "Left to the last step"]
    return [
        f"The stand-in denoiser on the SD VAE, {STEPS} Euler steps, against the same run unguided. The last "
        "column is the size of the last step's correction, with the top-up, over that of one step alone. "
        f"A margin of 1 just reads. Edits: {'; '.join(HANDFUL)}.",
        table(header, lines),
    ]
