"""Small files that ask for a great deal. One process takes them all, under a cap on its memory."""

import json
import struct
import subprocess
import sys
import zlib

import pytest

from grow_core.media import prompt_and_seed, without_names
from tests.core.command import ROOT, photo
from tests.core.media.samples import encoded, png_bytes

CAPPED = """
import json, resource, sys
from grow_core.cli import mark, read
from tests.core.command import grow
used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + (400 << 20),) * 2)
print(json.dumps([vars(grow(*command)) for command in json.loads(sys.argv[1])]))
"""


def gif(size, *places):
    """A frame of one pixel at each place."""
    frames = (b"," + struct.pack("<4HB", *place, 1, 1, 0) + b"\2\2\x44\1\0" for place in places)
    return b"GIF89a" + struct.pack("<2H3B", *size, 128, 0, 0) + bytes(6) + b"".join(frames) + b";"


def png_with(*texts):
    chunks = [b"zTXt" + b"workflow\0\0" + text for text in texts]
    return png_bytes(384, 384, 8, bytes(384 * (1 + 384 * 3)), extra=chunks)


def workflow(count):
    return b'{"nodes":[' + b"[]," * count + b"[]]}"


FILES = {
    "huge.gif": (lambda: gif((12_000, 12_000), (0, 0), (0, 0)), "larger than 8K"),
    "far.gif": (lambda: gif((400, 400), (0, 0), (12_000, 12_000)), "frame 2 lies outside"),
    "long.gif": (lambda: gif((2000, 2000), *[(0, 0)] * 2000), "4 billion pixels"),
    "packed.png": (lambda: png_with(*[zlib.compress(bytes(2 << 20))] * 3000), "32 MB of text"),
    "many.png": (lambda: png_with(*[zlib.compress(b"x")] * 5000), "1,000 pieces"),
    "workflow.png": (lambda: png_with(zlib.compress(workflow(20_000_000), 1)), "32 MB of text"),
    "shorter.png": (lambda: png_with(zlib.compress(workflow(5_000_000), 1)), "500,000 elements"),
    "several.png": (lambda: png_with(*[zlib.compress(workflow(200_000))] * 40), "500,000 elements"),
    "workflow.webp": (lambda: encoded(photo(), "WEBP", xmp=workflow(20_000_000)), "500,000 elements"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on memory")
def test_each_is_refused_under_a_cap_on_memory(tmp_path):
    cases = []
    for name, (make, why) in FILES.items():
        (tmp_path / name).write_bytes(make())
        cases.append((["mark", name, "-o", "out", "--message", "@ada"], why))
        cases += [(["read", name], why)] * ("elements" not in why)  # reading needs no workflow
    command = [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT)!r})" + CAPPED]
    commands = json.dumps([["key", "new", "default"], *(words for words, _ in cases)])
    done = subprocess.run([*command, commands], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for (words, why), result in zip(cases, json.loads(done.stdout)[1:], strict=True):
        assert result["code"] == 2 and why in result["err"], (words, result)


class Counted(str):
    """An id that counts how often it is compared."""

    count, __hash__ = 0, str.__hash__

    def __str__(self):
        return self

    def __eq__(self, other):
        Counted.count += 1
        return super().__eq__(other)


def test_a_long_chain_of_nodes_is_walked_once():
    length = 2000
    prompt = {"0": {"class_type": "Text", "inputs": {"value": "Acme", "seed": 7}}}
    for index in range(1, length):
        prompt[str(index)] = {
            "class_type": "GROWMarkFiles",
            "inputs": {"recipients": [Counted(index - 1), 0]},
        }
    assert prompt_and_seed(prompt, str(length - 1)) == (None, 7)
    assert without_names(prompt)["0"]["inputs"]["value"] == ""
    assert length < Counted.count < 50 * length
