"""Real processes working on one key store."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and limits")

_START = """
import sys
from grow_core.keys.keystore import KeyStore
store, number = KeyStore(sys.argv[1]), int(sys.argv[2])
print(flush=True)
sys.stdin.readline()
"""


def fill_disk_at(size):
    """Code that makes writes past `size` bytes of a file fail part-way, as on a full disk."""
    return f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))\n"


def start(root, code, count=1):
    """Start `code` in `count` processes, released together once all have loaded."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-B", "-c", _START + code, str(root)]
    repo = Path(__file__).parents[2]
    processes = [subprocess.Popen([*command, str(n)], cwd=repo, text=True, **pipes) for n in range(count)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write("\n")
        process.stdin.flush()
    return processes


def run(root, code, count=1):
    """What each process printed, errors included."""
    return ["".join(process.communicate()).strip() for process in start(root, code, count)]


def with_little_memory(megabytes):
    """Code that lets the process grow by only so much."""
    size = f"int(open('/proc/self/statm').read().split()[0]) * 4096 + ({megabytes} << 20)"
    return f"import resource; resource.setrlimit(resource.RLIMIT_AS, ({size},) * 2)\n"


def as_another_user(root, modes, code):
    """Run `code` on a copy of a store whose paths have `modes`. Root ignores those, so it steps down."""
    with TemporaryDirectory() as folder:
        copy = shutil.copytree(root, Path(folder, "keys"))
        for path in (Path(folder), *Path(folder).rglob("*")):
            path.chmod(0o777)
        for name, mode in modes.items():
            (copy / name).chmod(mode)
        return run(
            copy, "import os, PIL.Image\nPIL.Image.init()\nif os.getuid() == 0: os.setuid(65534)\n" + code
        )[0]
