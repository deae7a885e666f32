"""Every table and plot, from whatever results exist."""

from pathlib import Path
from types import ModuleType

from .jobs import Plan, Results, Row
from .parts import baselines, figures
from .tables import MISS, table


def write_report(parts: dict[str, ModuleType], plan: Plan, results: Results) -> Path:
    planned = {name: part.jobs(plan) for name, part in parts.items()}
    rows = {name: [row for job in jobs if (row := results.load(job))] for name, jobs in planned.items()}
    sections = {name: "\n\n".join(_blocks(parts[name], rows, name, plan)) for name in parts if rows[name]}
    progress = [
        [
            name,
            f"{len(rows[name])} of {sum(not job.optional or bool(results.load(job)) for job in jobs)}",
            f"{sum(row['seconds'] for row in rows[name]) / 60:.1f}",
            sections.get(name, "").count(MISS),
        ]
        for name, jobs in planned.items()
        if jobs
    ]
    blocks = [
        "# Benchmark",
        f"A folder of {len(plan.pictures)} pictures."
        + (f" A quick look: at most {plan.limit} a part." if plan.limit else ""),
        table(["Part", "Jobs done", "Process minutes", "Misses"], progress),
        *(f"## {name.title()}\n\n{section}" for name, section in sections.items()),
    ]
    path = plan.out / "report.md"
    path.write_text("\n\n".join(blocks) + "\n", "utf-8")
    return path


def _blocks(part: ModuleType, rows: dict[str, list[Row]], name: str, plan: Plan) -> list[str]:
    if part is baselines:  # the one part that is shown beside another's rows
        both = rows[name], rows["robustness"]
        return [*baselines.report(*both), figures.plot(*both, plan.out)]
    blocks: list[str] = part.report(rows[name])
    return blocks
