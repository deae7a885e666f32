"""The wheel, and the rules of the Comfy registry."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions

import pytest

from grow_core import KeyStore
from tests.core.command import ROOT, photo

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the wheel installed in it, built from a copy so that the checkout stays clean."""
    source, wheels, site = (tmp_path_factory.mktemp(name) for name in ("source", "wheels", "site"))
    shutil.copytree(ROOT / "grow_core", source / "grow_core")
    for file in filter(os.path.isfile, ROOT.iterdir()):
        shutil.copy(file, source)
    subprocess.run([*PIP, "wheel", "--no-deps", "--no-build-isolation", "-w", wheels, source], check=True)
    subprocess.run(
        [*PIP, "install", "--no-deps", "--no-index", "--target", site, *wheels.iterdir()], check=True
    )
    return site


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if path.suffix != ".pyc"}


def test_wheel_holds_the_whole_package(site):
    assert files_in(site / "grow_core") == files_in(ROOT / "grow_core")


def test_wheel_marks_and_reads_without_the_extra(site, tmp_path):
    KeyStore(tmp_path / "keys").create("default")
    photo().save(tmp_path / "in.png")
    (tmp_path / "diffusers.py").write_text("raise ImportError('not installed')")
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, (site, tmp_path)))}

    def run(*words):
        command = [site / "bin/grow-watermark", *words, "--keys", "keys"]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    assert run("mark", "in.png", "-o", "out.jpg", "--message", "@ada").returncode == 0
    assert json.loads(run("read", "out.jpg", "--json").stdout)["message"] == "@ada"
    assert "grow-watermark[cli]" in run("read", "out.jpg", "--vae", "sd15").stderr


def test_installing_the_pack_installs_nothing(site):
    (wheel,) = distributions(path=[str(site)])
    required = {line for line in wheel.requires if "extra ==" not in line}
    assert required <= {"numpy", "Pillow", "safetensors", "scipy", "torch", "tqdm"}
    assert not (ROOT / "requirements.txt").exists() and not (ROOT / "install.py").exists()


def test_shipped_code_uses_nothing_that_the_registry_flags():
    flagged = re.compile(r"(?<![.\w])(eval|exec)\(|os\.(environ|getenv|system)|subprocess")
    shipped = [*ROOT.glob("*.py"), *ROOT.glob("nodes/**/*.py"), *ROOT.glob("grow_core/**/*.py")]
    assert [path for path in shipped if flagged.search(path.read_text("utf-8"))] == []
