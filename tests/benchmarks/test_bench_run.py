import pytest
import skimage.data
from PIL import Image

from benchmarks import hosting
from benchmarks.__main__ import main
from benchmarks.hosting import to_host
from benchmarks.jobs import Job, Results
from benchmarks.parts import generation, large
from grow_core.signal.pixels import to_pixels


def test_a_result_lasts_until_the_picture_changes(tmp_path):
    picture = tmp_path / "a.png"
    picture.write_bytes(b"one")
    job, results = Job(large.posted, picture=picture), Results(tmp_path)
    results.save(job, {"psnr": 40})
    assert results.load(job)["psnr"] == 40
    picture.write_bytes(b"two")
    assert results.load(job) is None


def test_the_command_measures_reports_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # so that what the command sets is undone
    Image.fromarray(skimage.data.astronaut()).save(tmp_path / "astronaut.png")
    out = tmp_path / "out"
    arguments = [str(tmp_path), "--out", str(out), "--parts", "robustness", "--vae", "sd15"]
    arguments += ["--variant", "image-strong"]
    assert main(arguments) == 0
    assert "| light: JPEG 75 | 100 / 100 |" in (out / "report.md").read_text("utf-8")
    (result,) = out.rglob("*.json")
    written = result.stat().st_mtime_ns
    assert main(arguments) == 0
    assert result.stat().st_mtime_ns == written


def test_a_folder_without_pictures_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main([str(tmp_path)])
    assert "no pictures" in capsys.readouterr().err


def test_generation_is_wired_to_the_loader_and_the_nodes(host, tmp_path, monkeypatch):
    checkpoint, loaded = tmp_path / "model.safetensors", []
    checkpoint.write_bytes(b"weights")
    image = to_host(to_pixels(Image.fromarray(skimage.data.astronaut())))

    def load_stand_in(path, **_):
        loaded.append(path)
        return host.call("StandInCheckpoint", image=image)

    monkeypatch.setattr("comfy.sd.load_checkpoint_guess_config", load_stand_in)
    for module in (generation, hosting):
        monkeypatch.setattr(module, "host", lambda: host)
    monkeypatch.setattr(generation, "EDITS", ["unedited"])
    row = generation.generated("sampler-strong", checkpoint, "an astronaut", 512)
    assert [checkpoint.samefile(path) for path in loaded] == [True]
    assert row["edits"]["unedited"]["known"]
    assert 20 < row["psnr"] < 70
