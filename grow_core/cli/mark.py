"""`grow-watermark mark`."""

import os
import sys
from argparse import Namespace
from contextlib import closing
from functools import partial

from tqdm import tqdm

from ..delivery.catalogue import Delivery, Task
from ..delivery.inputs import Inputs
from ..delivery.outcomes import Outcome, check_manifest, summary, write_manifest
from ..delivery.recipients import read_recipients
from ..errors import GrowError
from ..format.payload import normalise, travels_whole
from ..keys.key import Key
from ..keys.keystore import DEFAULT_NAME, KeyStore, key_name
from ..media.clips import ANIMATION_FORMATS, VIDEO_FORMATS
from ..media.pictures import OUTPUT_FORMATS
from ..vae import DiffusersVae
from .console import ERROR, OK, complain, note, quoted, say
from .faults import Fault, working_on
from .key import news_of
from .parallel import in_order, usual_jobs


def run(arguments: Namespace) -> int:
    quiet, outcomes = not sys.stderr.isatty(), []
    with tqdm(unit=" frames", leave=False, delay=2, disable=quiet) as frames:
        delivery = _delivery(arguments, frames)
        tasks = _tasks(delivery, arguments)
        jobs = arguments.jobs or usual_jobs(delivery.vae is not None)
        with (
            closing(in_order(partial(_perform, delivery), tasks, jobs)) as results,
            tqdm(total=len(tasks), unit=" files", leave=False, disable=quiet or len(tasks) < 2) as bar,
        ):
            for outcome in results:
                outcomes.append(outcome)
                bar.update()
                with bar.external_write_mode():
                    _show(outcome, delivery.key.name if isinstance(delivery.key, Key) else DEFAULT_NAME)
    if all(each.state == "skipped" for each in outcomes):
        raise GrowError("Found no pictures to mark.")
    if arguments.manifest:
        write_manifest(outcomes, arguments.manifest)
    if not all(travels_whole(each.message) for each in outcomes if each.state == "marked"):
        note("This message reads as text only with the key's ledger, so keep your backup up to date.")
    if not isinstance(tasks[0], Task) or tasks[0].make_folder:
        note(summary(outcomes))
    return ERROR if any(each.failed for each in outcomes) else OK


def _delivery(arguments: Namespace, frames: tqdm) -> Delivery:
    store, name, recipients = KeyStore(arguments.keys), key_name(arguments.key), arguments.recipient or []
    if arguments.recipients and not (recipients := read_recipients(arguments.recipients, arguments.column)):
        raise GrowError("The list of recipients is empty.")
    store.refuse_secret("\n".join(recipients) or arguments.message or "")
    if arguments.manifest:
        check_manifest(arguments.manifest)

    def new_key() -> Key:
        key, is_new = store.load_for_marking(name)
        if is_new:
            note(news_of(key))
        return key

    return Delivery(
        store.load(name) if name != DEFAULT_NAME or store.has(name) else new_key,
        normalise(arguments.message or ""),
        recipients,
        arguments.strength,
        None if arguments.vae is None else DiffusersVae(arguments.vae),
        arguments.replace_outdated,
        arguments.force,
        arguments.dry_run,
        progress=frames.update,
    )


def _tasks(delivery: Delivery, arguments: Namespace) -> list[Task | Outcome]:
    inputs, output = Inputs(arguments.inputs), arguments.output
    named_as_file = output.suffix.lower() in OUTPUT_FORMATS | VIDEO_FORMATS | ANIMATION_FORMATS
    if len(inputs.paths) == 1 and not os.path.isdir(inputs.paths[0]) and not delivery.recipients:
        if named_as_file or (output.suffix and not output.is_dir()):
            return [Task(inputs.paths[0], output, delivery.message, make_folder=False)]
    elif named_as_file and not output.is_dir():
        raise GrowError(f"Several copies cannot all be {output}. Give a folder after -o.")
    if not any(map(os.path.lexists, inputs.paths)):
        raise GrowError(f"There is no file or folder {arguments.inputs[0]}.")
    return delivery.plan(inputs, output)


def _perform(delivery: Delivery, task: Task | Outcome) -> Outcome:
    """Not even a fault of ours ends the run."""
    if isinstance(task, Outcome):
        return task
    try:
        with working_on([task.source], [task.copy]):
            return delivery.perform(task)
    except Fault as fault:
        return Outcome("failed", task.source, task.copy, task.message, str(fault))


def _show(outcome: Outcome, key: str) -> None:
    if outcome.problem:
        (complain if outcome.failed else note)(outcome.problem)
        return
    for line in outcome.notes:
        note(f"{outcome.copy}: {line}")
    verb = {"already done": "already marked", "to mark": "would be marked"}.get(outcome.state, "marked")
    checked = "" if outcome.psnr is None else f", and read back (PSNR {outcome.psnr:.1f} dB)"
    say(f"{outcome.copy}: {verb} {quoted(outcome.message)} with the key '{key}'{checked}")
