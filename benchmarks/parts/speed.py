"""Speed, as ratios within one run: reading and marking against the host's VAE."""

import itertools
import os
import shutil
import subprocess
import sysconfig
import tempfile
import time
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import psutil
import torch
from PIL import Image, ImageOps
from torch import Tensor

from grow_core import Key, KeyStore, Mark, make_mark, mark_picture, read_picture
from grow_core.reading.pipeline import read_through_vae
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress.scenes import SCENES, staged

from ..hosting import DEVICE, from_host, host, to_host
from ..jobs import Job, Plan, Row
from ..marking import LEDGER, fill_ledger, mark_for, secret_for, to_bytes
from ..settings import SETTINGS
from ..tables import figure, table
from ..timing import seconds
from ..trials import edited

SIZES = {"512²": (512, 512), "1 MP": (1024, 1024), "24 MP": (6000, 4000)}
FILES = {"512²": 40, "1 MP": 20, "24 MP": 4}  # in the command line's folder
EDITS = ("unedited", "JPEG 75", "rotate 75°", "crop 75%, resized back")
KEYS = 5
_LEAST = {"unedited": 200, "JPEG 75": 200, "rotate 75°": 10, "crop 75%, resized back": 10, "unmarked": 10}
_LEAST |= {"marking": 50, "whole search": 20}
_MESSAGE = "@bench"


def jobs(plan: Plan) -> list[Job]:
    return [Job(reading, picture=plan.pictures[0], sizes=list(SIZES)[: plan.limit])]


class _HostVae:
    """Counts its encodes."""

    def __init__(self) -> None:
        self.vae, self.encodes = host().call("VAELoader", vae_name="sd15.safetensors"), 0

    @torch.inference_mode()
    def encode(self, pixels: Tensor) -> Tensor:
        self.encodes += 1
        latent: Tensor = self.vae.encode(pixels.movedim(1, -1))
        return latent


def reading(picture: Path, sizes: list[str]) -> Row:
    busy = psutil.cpu_percent(1)
    vae, source = _HostVae(), to_image(SETTINGS["sdxl"].load(picture))
    images = {size: to_pixels(ImageOps.fit(source, SIZES[size], Image.Resampling.LANCZOS)) for size in sizes}
    encodes = {size: _encode_time(vae, images[size]) for size in sizes if size != "24 MP"}
    if "24 MP" in sizes:
        encodes["24 MP"] = encodes["1 MP"] * images["24 MP"].numel() / images["1 MP"].numel()
    with tempfile.TemporaryDirectory() as folder:
        keys = KeyStore(Path(folder, "keys"))
        mark = _mark_in(keys)
        _mark_in(KeyStore(host().module("nodes.store").key_store().root))  # for the nodes
        times = {size: _times(images[size], mark, keys.root, FILES[size]) for size in sizes}
        ordinary = images.get("1 MP", images["512²"])
        searches = _searches(source, to_bytes(mark_picture(ordinary, mark).pixels), mark)
        extras = _extras(images["512²"], mark, keys.root, vae)
    machine = torch.cuda.get_device_name() if DEVICE.type == "cuda" else f"{torch.get_num_threads()} threads"
    setting = {"machine": machine, "busy": busy, "dtype": str(vae.vae.vae_dtype)}
    return {**setting, "encode": encodes, "times": times, "searches": searches, **extras}


def _mark_in(keys: KeyStore) -> Mark:
    """With a ledger as long as for every other known read."""
    key = keys.add("bench", secret_for("speed"))
    fill_ledger(key, [f"@{index}" for index in range(1, LEDGER)])
    return make_mark(key, _MESSAGE)


def _encode_time(vae: _HostVae, pixels: Tensor) -> float:
    return min(seconds(lambda: vae.encode(pixels[None] / 255), 1, warm=False) for _ in range(2))


def _cases(pixels: Tensor, marked: Tensor) -> dict[str, Tensor]:
    return {name: to_pixels(image) for name, image in edited(marked, EDITS, "speed")} | {"unmarked": pixels}


def _times(pixels: Tensor, mark: Mark, keys: Path, files: int) -> dict[str, dict[str, float]]:
    """Seconds, by way in and by case."""
    marking = partial(mark_picture, pixels, mark, device=DEVICE)
    cases = _cases(pixels, to_bytes(marking().pixels))
    python = {name: seconds(partial(read_picture, p, mark.key, device=DEVICE)) for name, p in cases.items()}
    return {
        "Python": python | {"marking": seconds(marking, 1, warm=False)},
        "Node": _node_times(pixels),
        "Command line": {name: _per_file(cases[name], keys, files) for name in ("JPEG 75", "unmarked")},
    }


def _node_times(pixels: Tensor) -> dict[str, float]:
    key = host().call("GROWKey", key_name="bench", message=_MESSAGE)
    marking = partial(host().call, "GROWMarkImage", image=to_host(pixels), key=key)
    return {
        name: seconds(partial(host().call, "GROWExtract", image=to_host(case), key=key, require=False))
        for name, case in _cases(pixels, from_host(marking())).items()
    } | {"marking": seconds(marking, 1, warm=False)}


def _per_file(pixels: Tensor, keys: Path, files: int) -> float:
    """What each further file adds, which leaves out the start-up."""
    return (_command_time(pixels, keys, 2 + files) - _command_time(pixels, keys, 2)) / files


def _command_time(pixels: Tensor, keys: Path, files: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        to_image(pixels).save(first := Path(folder, "0.jpg"), quality=75)
        for index in range(1, files):
            shutil.copy(first, first.with_stem(str(index)))
        program = os.path.join(sysconfig.get_path("scripts"), "grow-watermark")
        command = [program, "read", folder, "--key", "bench", "--keys", str(keys), "--json"]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if len(done.stdout.splitlines()) != files or done.returncode > 1:
            raise RuntimeError(f"The command line did not read {files} files:\n{done.stderr}")
        return time.perf_counter() - start


def _extras(pixels: Tensor, mark: Mark, keys: Path, vae: _HostVae) -> Row:
    marked = to_bytes(mark_picture(pixels, mark).pixels)
    read: Any = partial(read_picture, device=DEVICE)
    fresh = (Key("cold", secret_for(str(index))) for index in itertools.count())
    others = {
        "Unmarked, key in use": seconds(lambda: read(pixels, mark.key)),
        "Unmarked, new key": seconds(lambda: read(pixels, next(fresh))),
        "Command line, start-up and one file": _command_time(marked, keys, 1),
    }
    encodes = {}
    for name, case, reader in (("marked", marked, read_through_vae), ("unmarked", pixels, read)):
        vae.encodes = 0
        reader(case, mark.key, vae)
        encodes[name] = vae.encodes
    fill_ledger(mark.key, [f"picture {index}" for index in range(100_000)])
    ledger = {
        "first read": seconds(lambda: read(marked, mark.key), 1, warm=False),
        "marked": seconds(lambda: read(marked, mark.key)),
        "unmarked": seconds(lambda: read(pixels, mark.key)),
    }
    return {"others": others, "ledger": ledger, "vae_encodes": encodes}


def _searches(picture: Image.Image, marked: Tensor, mark: Mark) -> dict[str, list[float]]:
    """Seconds with one key, and with several."""
    keys = [mark.key, *(mark_for(f"speed/{index}").key for index in range(1, KEYS))]
    scene = to_pixels(staged(SCENES["inset"], picture, Random(0), [picture]).image)
    return {
        name: [seconds(partial(read_picture, pixels, some, device=DEVICE)) for some in (keys[:1], keys)]
        for name, pixels in (("An unmarked scene of 2 MP", scene), ("An ordinary copy", marked))
    }


def report(rows: list[Row]) -> list[str]:
    return [block for row in rows for block in _reading_tables(row)]


def _reading_tables(row: Row) -> list[str]:
    sizes, times = row["sizes"], row["times"]
    lines = [["One encode", *(f"{row['encode'][size]:.2f} s" for size in sizes)]] + [
        [f"{way}: {case}", *(_ratio(times[size][way][case], row["encode"][size], case) for size in sizes)]
        for way, cases in times[sizes[0]].items()
        for case in cases
    ]
    keys = [
        [name, f"{1000 * one:.0f} ms", figure(several / one, 2, "×", most=2.5)]
        for name, (one, several) in row["searches"].items()
    ]
    others = [[f"{name}, ms", figure(1000 * value, 0)] for name, value in row["others"].items()]
    others += [[f"Ledger of 100,000, {n}, s", figure(value, 2, most=1)] for n, value in row["ledger"].items()]
    others += [[f"Encodes through a VAE, {n}", figure(v, 0, most=2)] for n, v in row["vae_encodes"].items()]
    others.append(["Processor already busy, which spoils timings", figure(row["busy"], 0, "%", most=20)])
    if "1 MP" in sizes:
        whole = _ratio(row["searches"]["An unmarked scene of 2 MP"][0], row["encode"]["1 MP"], "whole search")
        others.append(["The whole search of that scene, against an encode of 1 MP", whole])
    if not row["machine"].endswith("threads") and "1 MP" in sizes:
        read = 1000 * times["1 MP"]["Python"]["unedited"]
        others.append(["A read at 1024² on the GPU, ms", figure(read, most=30)])
    return [
        f"On {row['machine']}, warm, against one encode by the host's SD VAE in {row['dtype']}. "
        "The encode at 24 MP is that at 1 MP scaled by area, which understates it. The command line's figure "
        "is what each further JPEG in a folder adds, decoding included.",
        table(["Time, and times faster than an encode", *sizes], lines),
        table(["", "One key", f"{KEYS} keys, against one"], keys),
        table(["At 512², unless it says otherwise", ""], others),
    ]


def _ratio(time: float, encode: float, case: str) -> str:
    if time <= 0:
        return "lost in the start-up's noise"
    return f"{1000 * time:.0f} ms, {figure(encode / time, 0, '×', _LEAST.get(case))}"
