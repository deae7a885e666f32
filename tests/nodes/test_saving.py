"""GROW Save Image and GROW Mark Files."""

from pathlib import Path

import pytest
import torch
from PIL import Image, ImageCms

from harness.pictures import as_image, rocket
from tests.core.media.test_disclosure import tags
from tests.core.processes import posix_only
from tests.nodes.studio import MESSAGE, said


@pytest.fixture(autouse=True)
def folders(host, tmp_path, monkeypatch):
    for name in ("input", "output"):
        (tmp_path / name).mkdir()
        monkeypatch.setattr(f"folder_paths.{name}_directory", str(tmp_path / name))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def image():
    return as_image(rocket(384, 384))


def written():
    return sorted(path.relative_to("output").as_posix() for path in Path("output").rglob("*.*"))


def found(host, keys, name):
    core = host.module("grow_core")
    reading = core.read_picture(
        core.open_picture(f"output/{name}").pixels, list(map(keys.load, keys.names()))
    )
    return [(match.key, match.message, match.work and match.work.name) for match in reading.matches]


@pytest.mark.parametrize(("format", "suffix"), [("PNG", "png"), ("JPEG", "jpg"), ("WebP", "webp")])
def test_it_is_the_whole_set_up(host, no_keys, image, format, suffix):
    inputs = {"filename_prefix": "a/%width%", "format": format, "message": "@ada", "ai_label": True}
    ui, name = host.execute("GROWSaveImage", images=image, **inputs).ui, f"384_00001_.{suffix}"
    assert ui["images"] == [{"filename": name, "subfolder": "a", "type": "output"}]
    assert "Back it up" in said(ui["grow_status"], "warning")
    assert found(host, no_keys, f"a/{name}") == [("default", "@ada", name)]
    assert b"trainedAlgorithmicMedia" in Image.open(f"output/a/{name}").info["xmp"]


def test_it_keeps_a_samplers_key_and_message_and_records_once(host, keys, studio):
    key = host.call("GROWKey", key_name="other", message=MESSAGE)
    image = studio.decode(studio.guided(key=key))
    for _ in range(2):
        host.execute("GROWSaveImage", images=image)
    assert found(host, keys, "ComfyUI_00002_.png") == [("other", MESSAGE, "ComfyUI_00001_.png")]
    assert [keys.load(name).record.count() for name in ("default", "other")] == [0, 1]


def saved_for(host, image, **inputs):
    """The first file, as Load Image gives it, and what the node said."""
    ui = host.execute("GROWSaveImage", images=image, **inputs).ui
    return as_image(Image.open(Path("output", ui["images"][0]["filename"])).convert("RGB")), ui["text"][0]


def test_a_recipients_name_is_never_passed_on(host, keys, image):
    theirs, text = saved_for(host, image, recipients="Acme")
    assert "“Acme”" in text and "for this recipient" in text
    assert "“Acme”" in saved_for(host, theirs, filename_prefix="public")[1].split("\n")[-1]
    assert [message for _, message, _ in found(host, keys, "public_00001_.png")] == [""]
    saved_for(host, theirs, filename_prefix="acme_proof", recipients="Globex")
    assert [message for _, message, _ in found(host, keys, "proof_Globex_00001_.png")] == ["Globex"]


def test_the_keys_credit_and_label_reach_every_file(host, keys, image, refused):
    keys.load("default").set_credit(host.module("grow_core.keys.credit").Credit("Zoë", ai_label=True))
    rocket(384, 384).save("input/a.jpg")
    host.execute("GROWMarkFiles", source="a.jpg")
    with refused("NOT_MARKED"):
        host.execute("GROWSaveImage", images=torch.cat([torch.ones_like(image), image]))
    files = tags(*Path("output").rglob("*.*"))
    assert [(each["IPTC:By-line"], each["XMP:DigitalSourceType"][-5:]) for each in files] == [
        ("Zoë", "Media")
    ] * 3


def test_it_saves_again_only_when_its_files_have_gone(host, keys, image):
    node = host.nodes.NODE_CLASS_MAPPINGS["GROWSaveImage"]
    before = node.fingerprint_inputs()
    host.execute("GROWSaveImage", images=image)
    assert node.fingerprint_inputs() == before
    Path("output/ComfyUI_00001_.png").rename("elsewhere.png")
    assert before != node.fingerprint_inputs() == node.fingerprint_inputs()


def test_load_images_rounding_is_not_transparency(host, keys, image):
    host.execute("GROWSaveImage", images=image, mask=torch.rand(1, 384, 384) / 255, format="JPEG")
    assert written() == ["ComfyUI_00001_.jpg"]
    levels = torch.arange(384.0).clamp(max=255).flip(0)[:, None].expand(1, 384, 384)
    for scale in (1, 256 / 257):  # as ComfyUI 0.29 gives a WebP's alpha
        (file,) = host.execute("GROWSaveImage", images=image, mask=1 - levels / 255 * scale).ui["images"]
        alpha = Image.open(Path("output", file["filename"])).getchannel("A")
        assert alpha.tobytes() == levels.byte().numpy().tobytes()


def test_mark_files_accounts_for_every_file_and_replaces_what_is_outdated(host, keys, refused):
    def run(**inputs):
        return host.execute("GROWMarkFiles", source=".", recipients="Name\nAcme", **inputs).ui["grow_status"]

    rocket(384, 384).save("input/a.png")
    Path("input/notes.txt").touch()
    assert "to mark" in said(run(dry_run=True), "info") and written() == []
    first, skipped, copy = (f"{each['level']}: {each['text']}".replace("\\", "/") for each in run())
    assert first.endswith("1 skipped. The copies are in output/GROW_marked.")
    assert skipped.startswith("warning: Skipped input/notes.txt.")
    assert copy == "info: output/GROW_marked/Acme/a.png: marked, with “Acme”."
    rocket(384, 400).save("input/a.png")
    with refused("a.png is outdated.*replace_outdated"):
        run()
    run(replace_outdated=True, manifest="who.csv")
    assert Image.open("output/GROW_marked/Acme/a.png").size == (384, 400)
    assert Path("output/who.csv").read_text("utf-8").splitlines()[1].startswith("Acme,")


def test_mark_image_records(host, keys, image):
    key = host.call("GROWKey", message=MESSAGE)
    marked = host.call("GROWMarkImage", image=image, key=key)
    for require in (False, True):
        (report,) = host.execute("GROWExtract", image=marked, key=key, require=require).ui["grow_readings"]
        assert report["matches"][0]["work"]["id"] == keys.load("default").record.page()[0].id


@pytest.mark.parametrize(("format", "suffix"), [("JPEG", "png"), ("WebP", "webp")])
def test_alpha_is_kept(host, keys, image, format, suffix):
    mask = torch.zeros(1, 384, 384)
    mask[:, :40] = 1
    host.execute("GROWSaveImage", images=image, mask=mask, format=format)
    saved, name = Image.open(f"output/ComfyUI_00001_.{suffix}"), f"ComfyUI_00001_.{suffix}"
    assert saved.getchannel("A").getbbox() == (0, 40, 384, 384)
    Image.alpha_composite(Image.new("RGBA", saved.size, "teal"), saved).save("output/page.png")
    assert found(host, keys, "page.png") == [("default", "", name)]


def test_a_picture_that_cannot_be_marked_is_kept_apart(host, keys, image, refused):
    with refused("Picture 1 of 2.*ComfyUI_00001_.png.*NOT_MARKED"):
        host.execute("GROWSaveImage", images=torch.cat([torch.ones_like(image), image]))
    assert written() == ["ComfyUI_00001_.png", "GROW_rescued/NOT_MARKED_00001_.png"]
    assert keys.load("default").record.count() == 1


def test_files_keep_their_names_and_metadata(host, keys):
    Path("input/art").mkdir()
    profile, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    exif[0x8298] = "Copyright Ada"
    rocket(384, 384).save("input/art/a.jpg", icc_profile=profile, exif=exif, quality=95)
    Path("input/art/bad.png").write_text("hello")
    for summary in ("1 marked, 0 already", "0 marked, 1 already"):
        ui = host.execute("GROWMarkFiles", source="art", recipients="Acme").ui
        assert summary in (warnings := said(ui["grow_status"], "warning")) and "bad.png" in warnings
    saved = Image.open("output/GROW_marked/Acme/a.jpg")
    assert (saved.info["icc_profile"], saved.getexif()[0x8298]) == (profile, "Copyright Ada")
    assert found(host, keys, "GROW_marked/Acme/a.jpg") == [("default", "Acme", "a.jpg")]
    assert ui["images"] == [
        {"filename": "a.jpg", "subfolder": str(Path("GROW_marked/Acme")), "type": "output"}
    ]


@posix_only
def test_no_path_leaves_the_hosts_folders(host, keys, refused):
    Path("private").mkdir()
    Path("input/links").mkdir()
    for path in ("private/a.png", "input/a.png"):
        rocket(384, 384).save(path)
    for link, target in {
        "input/links/a.png": "private/a.png",
        "input/far": "private",
        "output/far": "private",
    }.items():
        Path(link).symlink_to(Path(target).resolve())
    for source in (
        "../private",
        "..\\private",
        str(Path("private").resolve()),
        "../*/a.png",
        "links",
        "far",
        "f*/*",
    ):
        with refused("must stay within"):
            host.execute("GROWMarkFiles", source=source)
    for destination in ("../private", "far", str(Path("private").resolve())):
        with refused("must stay within"):
            host.execute("GROWMarkFiles", source="a.png", destination=destination)
    assert written() == [] and list(Path("private").iterdir()) == [Path("private/a.png")]
    node = host.nodes.NODE_CLASS_MAPPINGS["GROWSaveImage"]
    assert "must stay within" in node.validate_inputs(filename_prefix="../x")


def test_the_private_widgets_are_where_the_editor_saves_them(host):
    for name, places in host.module("grow_core.media.workflows").PRIVATE_WIDGETS.items():
        inputs = host.nodes.NODE_CLASS_MAPPINGS[name].INPUT_TYPES()["required"]
        widgets = [each for each, (kind, *_) in inputs.items() if kind != "IMAGE"]
        assert {each: widgets.index(each) for each in places} == places
