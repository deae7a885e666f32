"""`grow-watermark mark`."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..clips.marked_clip import plan_copy, save_marked_clip
from ..clips.marking import check_clip
from ..delivery.catalogue import Done, Task, perform, plan, summary
from ..delivery.inputs import Failure, Inputs
from ..delivery.marked_file import save_marked
from ..delivery.recipients import recipients_in
from ..embed.mark import Mark, check_strength, make_mark
from ..embed.picture import check_markable
from ..errors import GrowError
from ..format.payload import normalise, travels_whole
from ..keys.key import Key
from ..keys.keystore import KeyStore
from ..keys.leaks import refuse_secret, secrets_in
from ..media.clips import ANIMATION_FORMATS, VIDEO_FORMATS, is_clip, open_clip
from ..media.pictures import OUTPUT_FORMATS, check_output, open_picture
from ..vae import DiffusersVae
from .console import ERROR, OK, complain, counted, note, quoted, say
from .faults import Fault, working_on
from .key import news_of
from .parallel import in_order, usual_jobs


def run(arguments: Namespace) -> int:
    # Bad input is refused first, so that it makes no key and no ledger entry.
    store, inputs, output = KeyStore(arguments.keys), Inputs(arguments.inputs), arguments.output
    subfolders = _subfolders(arguments, store)
    named_as_file = output.suffix.lower() in OUTPUT_FORMATS | VIDEO_FORMATS | ANIMATION_FORMATS
    if len(inputs.paths) == 1 and not os.path.isdir(inputs.paths[0]) and arguments.message is not None:
        if named_as_file or (output.suffix and not output.is_dir()):
            task = Task(inputs.paths[0], output, *subfolders)
            return (_mark_clip if is_clip(task.source) else _mark_one)(task, store, arguments)
    elif named_as_file and not output.is_dir():
        raise GrowError(f"Several copies cannot all be {output}. Give a folder after -o.")
    return _mark_many(plan(inputs, output, subfolders), inputs.skipped, store, arguments)


def _subfolders(arguments: Namespace, store: KeyStore) -> dict[str, str]:
    """Of each message."""
    if arguments.message is not None:
        refuse_secret(arguments.message, secrets_in(store))
        return {normalise(arguments.message): ""}
    lines = arguments.recipient or _lines(arguments.recipients)
    refuse_secret("\n".join(lines), secrets_in(store))
    if not (recipients := recipients_in(lines)):
        raise GrowError("The list of recipients is empty.")
    return recipients


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise GrowError(f"{path} is not UTF-8 text. Save it as UTF-8, with one recipient a line.") from None
    except OSError as error:
        raise GrowError(f"Cannot open {path}: {error.strerror}.") from error


def _key(store: KeyStore, name: str) -> Key:
    key, is_new = store.load_for_marking(name)
    if is_new:
        note(news_of(key))
    return key


def _mark_one(task: Task, store: KeyStore, arguments: Namespace) -> int:
    picture = open_picture(task.source)
    check_output(picture, task.target, arguments.force)
    check_markable(picture.pixels, arguments.strength)
    vae = None if arguments.vae is None else DiffusersVae(arguments.vae)
    mark = make_mark(_key(store, arguments.key), task.message)
    saved = save_marked(picture, mark, task.target, arguments.strength, vae, arguments.force)
    return _report(Done(task, saved.psnr, saved.notes), mark.key)


def _mark_clip(task: Task, store: KeyStore, arguments: Namespace) -> int:
    with open_clip(task.source) as clip:
        plan_copy(clip, task.target, arguments.force)
        check_clip(clip, arguments.strength, arguments.vae)
        mark = make_mark(_key(store, arguments.key), task.message)
        with tqdm(total=len(clip), unit=" frames", leave=False, disable=not sys.stderr.isatty()) as bar:
            saved = save_marked_clip(
                clip, mark, task.target, arguments.strength, arguments.force, progress=bar.update
            )
    return _report(Done(task, saved.psnr, saved.notes), mark.key)


def _report(done: Done, key: Key) -> int:
    for line in done.notes:
        note(line)
    _advise([done.task])
    say(_line(done, key))
    return OK


def _mark_many(tasks: list[Task | Failure], skipped: int, store: KeyStore, arguments: Namespace) -> int:
    others = f" Skipped {counted(skipped, 'other file')}." if skipped else ""
    if not tasks:
        raise GrowError(f"Found no pictures to mark.{others}")
    if not any(os.path.lexists(path) for path in Inputs(arguments.inputs).paths):
        raise GrowError(f"There is no file or folder {arguments.inputs[0]}.")
    check_strength(arguments.strength)
    vae = None if arguments.vae is None else DiffusersVae(arguments.vae)
    key = _key(store, arguments.key)
    mark_for: Callable[[str], Mark] = partial(make_mark, key)
    work = partial(_perform, mark_for=mark_for, strength=arguments.strength, vae=vae, force=arguments.force)
    jobs = arguments.jobs or usual_jobs(vae is not None)
    outcomes: list[Done | Failure] = []
    with (
        closing(in_order(work, tasks, jobs)) as results,
        tqdm(total=len(tasks), unit=" files", leave=False, disable=not sys.stderr.isatty()) as bar,
    ):
        for outcome in results:
            outcomes.append(outcome)
            bar.update()
            with bar.external_write_mode():
                _show(outcome, key)
    _advise([each.task for each in outcomes if isinstance(each, Done)])
    note(summary(outcomes) + others)
    return ERROR if any(isinstance(each, Failure) for each in outcomes) else OK


def _perform(task: Task | Failure, **settings: Any) -> Done | Failure:
    """Not even a fault of ours ends the run."""
    if isinstance(task, Failure):
        return task
    try:
        with working_on([task.source], [task.target]):
            return perform(task, **settings)
    except Fault as fault:
        return Failure(task.source, str(fault))


def _show(outcome: Done | Failure, key: Key) -> None:
    if isinstance(outcome, Failure):
        complain(outcome.reason)
        return
    for line in outcome.notes:
        note(f"{outcome.task.target}: {line}")
    say(_line(outcome, key))


def _line(done: Done, key: Key) -> str:
    marked = f"marked {quoted(done.task.message)} with the key '{key.name}'"
    if done.psnr is None:
        return f"{done.task.target}: already {marked}"
    return f"{done.task.target}: {marked}, and read back (PSNR {done.psnr:.1f} dB)"


def _advise(tasks: list[Task]) -> None:
    if not all(map(travels_whole, {task.message for task in tasks})):
        note("This message reads as text only with the key's ledger, so keep your backup up to date.")
