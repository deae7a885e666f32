"""`grow-watermark read`."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError
from tqdm import tqdm

from ..api import read_file
from ..clips.reading import read_clip
from ..delivery.inputs import Failure, Inputs
from ..detect.reader import BUILT_IN, load_reader
from ..errors import GrowError
from ..keys.key import Key
from ..keys.keystore import KeyStore
from ..media.clips import is_clip, open_clip
from ..media.decoding import Picture
from ..media.pictures import open_picture
from ..reading.result import Reading
from ..signal.clip import Clip
from ..vae import DiffusersVae
from .console import note
from .faults import working_on
from .parallel import in_order, usual_jobs
from .results import Checked, Results


def run(arguments: Namespace) -> int:
    keys = keys_to_read(KeyStore(arguments.keys), arguments.key)
    read = partial(
        read_file,
        key=keys,
        blind=arguments.blind,
        readers=_readers(arguments.reader),
        vae=None if arguments.vae is None else DiffusersVae(arguments.vae),
    )
    check = partial(_check, read, partial(read_clip, key=keys, blind=arguments.blind))
    jobs = arguments.jobs or usual_jobs(arguments.vae is not None)
    inputs, results = Inputs(arguments.paths), Results(arguments.json)
    with warnings.catch_warnings(), closing(in_order(check, inputs, jobs)) as outcomes:
        warnings.filterwarnings("ignore", module="PIL")  # about metadata, which reading does not need
        _show(outcomes, results, total=sum(1 for _ in inputs) if sys.stderr.isatty() else 0)
    return results.conclude(inputs.skips)


def keys_to_read(store: KeyStore, names: list[str] | None) -> list[Key]:
    """Those named, or else all."""
    if not store.names():
        raise GrowError(
            f"There are no keys in {store.root}. To read with ComfyUI's, add --keys ComfyUI/user/__grow; "
            "or restore a backup with `grow-watermark key import`."
        )
    if names:
        return [store.load(name) for name in names]
    keys, problems = store.load_all()
    if not keys:
        raise problems[0]
    for problem in problems:
        note(f"A key was not tried. {problem}")
    return keys


def _readers(own: list[Path]) -> list[Path]:
    """Loaded now, so that a bad one is an error even where no picture would have needed it."""
    own = list(dict.fromkeys(own))
    for path in own:
        try:
            load_reader(path, torch.device("cpu"))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise GrowError(
                f"{path} is missing, damaged or not a GROW reader. A VAE goes in --vae."
            ) from error
    return [*own, *BUILT_IN]


def _check(
    read: Callable[[Picture], Reading], play: Callable[[Clip], Reading], path: Path | Failure
) -> Checked | Failure:
    if isinstance(path, Failure):
        return path
    try:
        with working_on([path], []):
            if is_clip(path):
                with open_clip(path) as clip:
                    return Checked(path, play(clip))
            return Checked(path, read(open_picture(path)))
    except (GrowError, OSError) as error:  # no one file may end the run
        return Failure.of(path, error)


def _show(outcomes: Iterable[Checked | Failure], results: Results, total: int) -> None:
    with tqdm(total=total, unit=" pictures", leave=False, disable=total < 2) as bar:
        for outcome in outcomes:
            bar.update()
            with bar.external_write_mode():
                results.add(outcome)
