"""An error that nobody foresaw still says which file it met, and what was written."""

import os
from pathlib import Path

import pytest

from grow_core import KeyStore, make_mark
from grow_core.cli import main
from tests.core.command import photo


def fail(*_, **__):
    raise TypeError("out of the blue")


@pytest.fixture(autouse=True)
def studio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for name in ("a", "b"):
        photo().save(f"in/{name}.png")
    make_mark(KeyStore(Path("keys")).create("default"), "@ada")
    for path in tmp_path.rglob("*"):
        os.utime(path, (0, 0))


def errors(capsys, command):
    assert main([*command.split(), "--keys", "keys"]) == 2
    return [line for line in capsys.readouterr().err.splitlines() if line.startswith("error:")]


@pytest.mark.parametrize(
    "command",
    ["mark in/a.png -o out.png --message @ada", "read in/a.png", "evidence in/a.png -o page.html"],
)
def test_it_names_the_file_and_says_that_nothing_was_written(command, capsys, monkeypatch):
    monkeypatch.setattr("torch.einsum", fail)
    monkeypatch.setattr("torch.cat", fail)
    (line,) = errors(capsys, command)
    assert "in/a.png" in line and "out of the blue" in line and line.endswith("Nothing was written.")


def test_it_names_what_was_written(capsys, monkeypatch):
    monkeypatch.setattr("grow_core.cli.mark.say", fail)
    (line,) = errors(capsys, "mark in/a.png -o out.png --message @ada")
    assert "Written before that: out.png" in line and Path("out.png").exists()


def test_a_folder_goes_on_to_its_next_file(capsys, monkeypatch):
    monkeypatch.setattr("torch.cat", fail)
    first, second = errors(capsys, "mark in -o out --message @ada")
    assert "in/a.png" in first and "in/b.png" in second
