"""Runs the command line: in this process for speed, or as a real one."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import skimage.data
from PIL import Image

from grow_core.cli import main

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


def grow(*arguments):
    """With the keys in ./keys."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            code = main(["--keys", "keys", *map(str, arguments)])
        except SystemExit as stop:
            code = stop.code
    assert "Traceback" not in err.getvalue(), err.getvalue()
    return Result(code, out.getvalue(), err.getvalue())


def mark(source, target, *options, message="@ada"):
    return grow("mark", source, "-o", target, "--message", message, *options)


def start(*arguments, env=(), **streams):
    """A real process, whose home is the current folder."""
    env = {**os.environ, "PYTHONPATH": "", "HOME": os.getcwd(), "USERPROFILE": os.getcwd(), **dict(env)}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.Popen([sys.executable, "-m", "grow_core", *arguments], env=env, **streams)


@cache
def photo():
    """Rachel Michetti's CC0 cup of coffee, which ships with scikit-image."""
    return Image.fromarray(skimage.data.coffee())
