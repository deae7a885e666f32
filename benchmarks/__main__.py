"""Measures GROW on a folder of pictures, and writes tables and plots. Stop it at any time: it resumes."""

import argparse
import os
import sys
from pathlib import Path

from grow_core.media.clips import is_clip
from grow_core.media.pictures import OUTPUT_FORMATS
from harness.stand_in import taef2

from .jobs import Job, Plan, Results, run
from .marking import VARIANTS
from .parts import (
    artwork,
    attacks,
    baselines,
    calibration,
    clip_speed,
    clips,
    constants,
    figures,
    generation,
    growth,
    guidance,
    large,
    memory,
    readers,
    regeneration,
    robustness,
    scenes,
    speed,
    works,
)
from .report import write_report
from .settings import SETTINGS

_SHARED = (
    robustness,
    artwork,
    regeneration,
    scenes,
    works,
    baselines,
    readers,
    large,
    calibration,
    clips,
    attacks,
    growth,
    constants,
    figures,
)
_ALONE = (speed, clip_speed, guidance, memory, generation)  # each has a fresh process, and every core
PARTS = {part.__name__.rpartition(".")[2]: part for part in _SHARED + _ALONE}


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    plan = _plan(parser, options)
    if options.taef2:
        os.environ["TAEF2_DIR"] = str(options.taef2.resolve())  # for the workers too
    plan.out.mkdir(parents=True, exist_ok=True)
    results = Results(plan.out / "results")
    due = {
        part: [
            job
            for job in part.jobs(plan)
            if _wanted(job, options) and (options.redo or not results.load(job))
        ]
        for name, part in PARTS.items()
        if name in options.parts
    }
    failed = run([job for part in _SHARED for job in due.get(part, [])], results, options.workers, 1, "marks")
    for name, part in PARTS.items():
        if part in _ALONE:
            failed += run(due.get(part, []), results, 1, os.cpu_count() or 1, name)
    print(f"Wrote {write_report(PARTS, plan, results)}" + f"; {failed} jobs failed" * bool(failed))
    return int(failed > 0)


def _wanted(job: Job, options: argparse.Namespace) -> bool:
    """A filter leaves alone the jobs that have no VAE or no variant."""
    if job.optional and not options.variant:
        return False
    if str(job.arguments.get("vae")).startswith("taef2") and not (options.taef2 or taef2.present()):
        return False
    filters = {"vae": options.vae, "variant": options.variant}
    return all(
        job.arguments[name] in kept for name, kept in filters.items() if kept and name in job.arguments
    )


def _plan(parser: argparse.ArgumentParser, options: argparse.Namespace) -> Plan:
    pictures = sorted(path for path in options.pictures.glob("*") if path.suffix.lower() in OUTPUT_FORMATS)
    if not pictures:
        parser.error(f"There are no pictures in {options.pictures}.")
    if bool(options.checkpoint) != bool(options.prompts):
        parser.error("Give --checkpoint and --prompts together.")
    for path in (options.checkpoint, options.prompts):
        if path and not path.is_file():
            parser.error(f"There is no file {path}.")
    lines = options.prompts.read_text("utf-8").splitlines() if options.prompts else []
    prompts = [line.strip() for line in lines if line.strip()]
    if options.prompts and not prompts:
        parser.error(f"There are no prompts in {options.prompts}.")
    footage = sorted(filter(is_clip, options.clips.glob("*"))) if options.clips else []
    if options.clips and not footage:
        parser.error(f"There are no clips in {options.clips}.")
    return Plan(
        pictures, options.out.resolve(), options.limit, options.checkpoint, prompts, options.size, footage
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("pictures", type=Path, help="a folder")
    add("--parts", nargs="+", choices=[*PARTS, "report"], default=list(PARTS), help="default: all")
    add("--vae", nargs="+", choices=SETTINGS)
    add("--variant", nargs="+", choices=[*VARIANTS, *baselines.BITS], help="`sampler` adds its attacks")
    add("--limit", type=_positive, help="a quick look: at most this many pictures or batches a part")
    add("--workers", type=_positive, default=2, help="processes of one thread each (default: 2)")
    add("--out", type=Path, default=Path("out/bench"), help="default: out/bench")
    add("--redo", action="store_true", help="run the chosen jobs again, as after a change of code")
    add("--taef2", type=Path, help=f"the folder of TAEF2's two weight files (default: {taef2.folder()})")
    add("--clips", type=Path, help="a folder of real clips, to measure beside those made from the pictures")
    add("--checkpoint", type=Path, help="also measure real generation, with this checkpoint")
    add("--prompts", type=Path, help="a text file with a prompt on each line")
    add("--size", type=_positive, default=512, help="the side of generated pictures (default: 512)")
    return parser


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
