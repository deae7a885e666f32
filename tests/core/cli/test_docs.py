"""Runs the examples in docs/cli.md."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

import grow_core
from tests.core.command import ROOT, grow, photo


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photo().save("painting.png")


def examples(language):
    return "".join(
        re.findall(f"```{language}\n(.*?)```", (ROOT / "docs/cli.md").read_text("utf-8"), re.DOTALL)
    )


def test_shell_examples():
    results = [grow(*shlex.split(line)[1:]) for line in examples("sh").splitlines()]
    assert {result.code for result in results} == {0}, results
    assert 'marked "@ada_paint"' in results[2].out and results[-1].out.startswith("studio")


def test_python_examples():
    Path("example.py").write_text(examples("python"), "utf-8")
    assert runpy.run_path("example.py")["reading"].found


def test_every_export_loads():
    assert len([getattr(grow_core, name) for name in grow_core.__all__]) > 20
    assert not hasattr(grow_core, "nothing")
