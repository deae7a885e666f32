import os
import shutil
import signal
import threading
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from grow_core import KeyStore, read_file
from grow_core.cli.parallel import in_order
from grow_core.detect.reader import Reader
from tests.core.command import grow, mark, photo, start
from tests.core.processes import posix_only

MESSAGE = 'Zoë 絵 "x"\n\x1b[2J\u202e.'


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("read")
    photo().save(folder / "plain.jpg")
    assert (
        mark(
            folder / "plain.jpg",
            folder / "marked.jpg",
            "--keys",
            folder / "keys",
            "--strength",
            "1.5",
            message=MESSAGE,
        ).code
        == 0
    )
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("paths", "code"),
    [
        (["marked.jpg"], 0),
        (["plain.jpg"], 1),
        (["plain.jpg", "marked.jpg"], 0),
        (["m*.jpg"], 0),
        (["marked.jpg", "missing.jpg"], 2),
        (["keys"], 2),
        (["marked.jpg", "--key", "typo"], 2),
        (["marked.jpg", "--jobs", "0"], 2),
    ],
)
def test_exit_codes(paths, code):
    assert grow("read", *paths).code == code


def test_another_key_finds_nothing():
    KeyStore("keys").create("other")
    result = grow("read", "marked.jpg", "--key", "other")
    assert (result.code, result.out) == (1, "marked.jpg: not found\n")


def test_every_key_is_tried_unless_some_are_named():
    store = KeyStore("keys")
    Path("keys/default").rename("keys/default-2")
    for name in ("default", "other"):
        store.create(name)
    (row,) = grow("read", "marked.jpg", "--json").rows
    assert (row["message"], row["matches"][0]["key"]) == (MESSAGE, "default-2")
    assert "key default-2" in grow("read", "marked.jpg", "--key", "other", "--key", "default-2").out
    result = grow("read", "marked.jpg", "--key", "other", "--key", "default")
    assert result.code == 1 and "Tried the keys 'other' and 'default'." in result.err


def test_reading_makes_no_key():
    result = grow("read", "marked.jpg", "--keys", "none")
    assert result.code == 2 and "__grow" in result.err and not Path("none").exists()


def test_blind_gives_the_fingerprint():
    (row,) = grow("read", "marked.jpg", "--blind", "--json").rows
    assert row["found"] and row["message"] is None
    assert row["matches"][0]["fingerprint"] in grow("read", "marked.jpg", "--blind").out


@pytest.mark.parametrize("jobs", [1, 3])
def test_folder_is_read_in_order_past_bad_files(jobs):
    Path("n/deep").mkdir(parents=True)
    shutil.copy("marked.jpg", "n/deep/COPY.JPEG")
    Path("a.png").touch()
    Path("._marked.jpg").touch()
    photo().resize((9, 9)).save("n/icon.png")
    result = grow("read", ".", "--json", "--jobs", jobs)
    assert [(Path(row["path"]).as_posix(), row["found"], row["message"]) for row in result.rows] == [
        ("a.png", None, None),
        ("marked.jpg", True, MESSAGE),
        ("n/deep/COPY.JPEG", True, MESSAGE),
        ("n/icon.png", None, None),
        ("plain.jpg", False, None),
    ]
    assert result.rows[1]["p_value"] <= 1e-6 < result.rows[4]["p_value"]
    assert "icon.png" in result.rows[3]["error"]
    assert result.code == 2 and "2 marked, 1 not found, 2 failed" in result.err and "\r" not in result.err


@posix_only
def test_links_and_pipes_do_not_trap_the_walk():
    Path("loop").symlink_to(".")
    Path("broken.png").symlink_to("gone")
    os.mkfifo("pipe.png")
    assert [row["path"] for row in grow("read", ".", "--json").rows] == [
        "broken.png",
        "marked.jpg",
        "plain.jpg",
    ]


def test_a_crash_is_an_error_for_that_file(monkeypatch):
    monkeypatch.setattr("grow_core.cli.read.read_file", lambda *_, **__: 1 / 0)
    result = grow("read", ".")
    assert result.code == 2 and result.err.count("ZeroDivisionError") == 2


def test_own_readers_are_checked_then_used(monkeypatch):
    seen = []

    def spy(picture, **options):
        seen.extend(options["readers"])
        return read_file(picture, **options)

    monkeypatch.setattr("grow_core.cli.read.read_file", spy)
    for name in "ab":
        save_file(Reader().state_dict(), name)
    save_file({"other": torch.zeros(1)}, "wrong")
    assert grow("read", "marked.jpg", "--reader", "a", "--reader", "b").code == 0
    assert seen[:2] == [Path("a"), Path("b")]
    for name in ("wrong", "missing", "plain.jpg", "keys"):
        assert "not a GROW reader" in grow("read", "marked.jpg", "--reader", name).err


@posix_only
def test_names_and_messages_cannot_drive_a_narrow_console():
    name = b"a\nb\x1b]0;x\x07.jpg"
    os.rename(b"marked.jpg", name)
    process = start("read", name, b"\xff\r.png", "--keys", "keys", env={"PYTHONIOENCODING": "cp1252"})
    out, err = (data.decode("cp1252") for data in process.communicate())
    assert out.startswith(r'a\nb\x1b]0;x\x07.jpg: marked "Zoë \u7d75 \"x\"\n\x1b[2J\u202e." (')
    assert out.count("\n") == 1 and r"\udcff\r.png" in err


@posix_only
def test_progress_shows_on_a_terminal():
    import pty
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    process = start("read", ".", "--keys", "keys", stderr=terminal)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as file, suppress(OSError):  # Linux ends a terminal with EIO
        while data := file.read(4096):
            shown += data
    assert b"2/2" in shown and len(process.communicate()[0].splitlines()) == 2


@posix_only
@pytest.mark.parametrize("code", [130, 141])
def test_ctrl_c_and_a_closed_pipe_stop_a_long_run_quietly(code):
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job is born ignoring it
    with start("read", *["marked.jpg"] * 5000, "--keys", "keys", "--jobs", "2", preexec_fn=heed) as process:
        assert b"marked" in process.stdout.readline()
        if code == 130:
            process.send_signal(signal.SIGINT)
            assert len(process.stdout.readlines()) < 4000
        process.stdout.close()
        assert process.stderr.read() == (b"Interrupted.\n" if code == 130 else b"")
    assert process.returncode == code


def test_work_overlaps_keeps_its_order_and_runs_only_a_little_ahead():
    second_done, source = threading.Event(), count()

    def work(number):
        if number == 0:
            assert second_done.wait(60)
        second_done.set()
        return number

    with closing(in_order(work, source, 2)) as results:
        assert [next(results) for _ in range(50)] == list(range(50))
    assert next(source) < 60
