"""What a copy says besides its pixels. ExifTool writes the originals' metadata, and reads the copies'."""

import json
import subprocess
import unicodedata
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from grow_core import GrowError, Key, open_picture
from grow_core.keys.credit import Credit
from grow_core.media.disclosure import for_copy
from grow_core.media.embedded import new_metadata
from tests.core.media.samples import COLOUR, distance, save_picture
from tests.core.media.test_workflows import GRAPHS, PROMPT

SECRET = bytes(range(32))
CREDIT = Credit("Zoë <&> 画家", "© 2026 Zoë", "https://example.org/licence?a=1&b=2")
SUFFIXES = ["png", "jpg", "webp", "avif", "tif"]
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def exiftool(*arguments):
    return subprocess.run(["exiftool", "-q", *map(str, arguments)], check=True, capture_output=True).stdout


def tags(*paths):
    """Of each file, by group and name."""
    return json.loads(exiftool("-j", "-G0", "-a", "-n", *paths))


def copy(source, target, recipient=False, credit=None, message="@ada"):
    """Returns the notes."""
    key = Key("test", SECRET)
    key.set_credit(credit or Credit())
    picture = for_copy(open_picture(source), key, message, recipient)
    return " ".join(save_picture(picture, picture.pixels, picture.path.with_name(target), force=True))


def copies(source, **options):
    for suffix in SUFFIXES:
        copy(source, f"copy.{suffix}", **options)
    return tags(*(f"copy.{suffix}" for suffix in SUFFIXES))


def everything(path):
    with open(path, "rb") as file:
        return (file.read().replace(b"\0", b"") + exiftool("-a", "-u", "-b", path)).decode(errors="replace")


@pytest.mark.parametrize("recipient", [False, True])
def test_every_format_carries_the_keys_credit(recipient):
    COLOUR.save("a.png")
    for found in copies("a.png", credit=CREDIT, recipient=recipient):
        wanted = [CREDIT.creator, CREDIT.copyright, CREDIT.link]
        assert [found[f"XMP:{name}"] for name in ("Creator", "Rights", "WebStatement")] == wanted
        assert [found[f"IPTC:{name}"] for name in ("By-line", "CopyrightNotice", "Contact")] == wanted
        assert "XMP:DigitalSourceType" not in found and "ExifTool:Warning" not in found


def test_the_ai_label_is_the_keys_choice():
    COLOUR.save("a.png")
    for found in copies("a.png", credit=Credit(ai_label=True)):
        assert found["XMP:DigitalSourceType"].endswith("/trainedAlgorithmicMedia")
    assert not any(name.startswith(("XMP", "IPTC", "EXIF")) for name in copies("a.png")[0])


@pytest.mark.parametrize("recipient", [False, True])
@pytest.mark.parametrize(
    ("source", "tag"),
    [
        ("a.tif", "IPTC:CopyrightNotice"),
        ("a.jpg", "IPTC:CopyrightNotice"),
        ("a.png", "IPTC:CopyrightNotice"),
        ("a.gif", "XMP:Rights"),
        ("a.webp", "XMP:Rights"),
        ("a.jpg", "EXIF:Copyright"),
        ("a.tif", "EXIF:Copyright"),
        ("a.png", "PNG:Copyright"),
    ],
)
def test_a_files_own_credit_is_kept_and_outranks_the_keys(source, tag, recipient):
    COLOUR.save(source)
    exiftool("-overwrite_original", f"-{tag}=© Åsa", source)
    for found in copies(source, credit=CREDIT, recipient=recipient):
        assert (found["XMP:Rights"], found["IPTC:CopyrightNotice"]) == ("© Åsa", "© Åsa")
        assert found["XMP:Creator"] == CREDIT.creator
        assert not tag.startswith("EXIF") or found[tag] == "© Åsa"


PRIVATE = [
    "-GPSLatitude=48.8584",
    "-SerialNumber=hush1",
    "-UserComment=hush2, Steps: 20",
    "-XMP:Description=hush3",
    "-XMP:CreatorWorkTelephone=hush4",
    "-XMP:UsageTerms=Licensed to hush5",
    "-IPTC:SpecialInstructions=hush6",
    "-Comment=hush7",
    "-Parameters=hush8",
]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_recipient_gets_only_the_short_list(suffix):
    exif = Image.Exif()
    exif[274], exif[271] = 6, "workflow:" + json.dumps({"hush9": GRAPHS})
    COLOUR.transpose(Image.Transpose.ROTATE_90).save(
        f"a.{suffix}", exif=exif, icc_profile=SRGB, dpi=(300, 300)
    )
    exiftool("-m", "-overwrite_original", *PRIVATE, "-XMP:Creator=Ada", "-XMP:Creator=Bo", f"a.{suffix}")
    copy(f"a.{suffix}", f"own.{suffix}")
    assert "private details" in copy(f"a.{suffix}", f"theirs.{suffix}", recipient=True)
    own, theirs = tags(f"own.{suffix}", f"theirs.{suffix}")
    assert own["EXIF:GPSLatitude"] == 48.8584 and own["XMP:Description"] == "hush3"
    assert "hush" not in everything(f"theirs.{suffix}") and not any("GPS" in name for name in theirs)
    assert theirs["XMP:Creator"] == ["Ada", "Bo"]
    with Image.open(f"theirs.{suffix}") as saved:
        assert saved.info["icc_profile"] == SRGB
        assert suffix in ("webp", "avif") or round(saved.info["dpi"][0]) == 300
        assert distance(ImageOps.exif_transpose(saved), COLOUR) < 3


def test_a_recipient_gets_nothing_that_transparency_hides():
    pixels = np.array(COLOUR.convert("RGBA"))
    pixels[:20, :, 3] = 0
    Image.fromarray(pixels).save("erased.png")
    copy("erased.png", "a.png", recipient=True)
    assert not np.array(Image.open("a.png"))[:20].any()
    assert np.array_equal(np.array(Image.open("a.png"))[20:], pixels[20:])
    pixels[..., 3] = 254 + np.arange(48) % 2
    Image.fromarray(pixels).save("coded.png")
    copy("coded.png", "b.png", recipient=True)
    assert Image.open("b.png").mode == "RGB"


def with_text(place, text):
    """A file's name."""
    info, exif = PngImagePlugin.PngInfo(), Image.Exif()
    if place == "chunk":
        info.add_itxt("prompt", text, zip=True)
    elif place == "exif":
        exif[272] = b"prompt:" + text.encode()
    elif place == "user comment":
        exif[0x8769] = {0x9286: b"UNICODE\0" + text.encode("utf-16be")}
    exif[0x8298] = "© Ada".encode()
    name = {"chunk": "a.png", "exif": "a.webp"}.get(place, "a.jpg")
    COLOUR.save(name, pnginfo=info, exif=exif, comment=text.encode() * (place == "comment"))
    return name


@pytest.mark.parametrize("place", ["chunk", "exif", "comment", "user comment"])
def test_the_artists_copy_keeps_its_graph_without_recipients_or_secrets(place):
    prompt = json.loads(json.dumps(PROMPT))
    prompt["1"]["inputs"]["value"] = unicodedata.normalize("NFD", "Acme Ltd\nZoë")
    prompt["3"]["inputs"]["text"] = f"a fox {SECRET.hex().upper()} in snow"
    name = with_text(place, json.dumps(prompt))
    assert "recipients" in copy(name, f"copy-{name}", message="3")
    text = everything(f"copy-{name}")
    assert not any(each in text.lower() for each in ("acme", "zoe", SECRET.hex()))
    assert all(each in text for each in ("a fox (GROW removed", '"message": "3"', "© Ada"))


@pytest.mark.parametrize(
    "tag", ["XMP:Description", "IPTC:Caption-Abstract", "XPComment", "Comment", "Artist"]
)
@pytest.mark.parametrize("recipient", [False, True])
def test_no_other_text_holds_a_secret(tag, recipient):
    COLOUR.save("a.jpg")
    exiftool("-overwrite_original", f"-{tag}=a {SECRET.hex()}", "-IPTC:CopyrightNotice=Ada", "a.jpg")
    copy("a.jpg", "b.jpg", recipient)
    assert SECRET.hex() not in everything("b.jpg") and tags("b.jpg")[0]["IPTC:CopyrightNotice"] == "Ada"


@pytest.mark.parametrize("suffix", ["jpg", "webp", "tif"])
def test_damaged_metadata_gives_a_copy_or_our_own_error(suffix):
    path, rng, copied = Path(f"a.{suffix}"), Random(0), 0
    exif = Image.Exif()
    exif.update(
        {274: 1, 282: 300, 315: "Ada", 272: f"prompt:{json.dumps({'6': PROMPT['6'], '2': PROMPT['2']})}"}
    )
    exif[0x8769] = {0x9286: b"UNICODE\0\0a"}
    COLOUR.resize((8, 8)).save(path, exif=exif.tobytes())
    copy(path, f"b.{suffix}", credit=CREDIT)
    good = Path(f"b.{suffix}").read_bytes()
    for _ in range(60):
        place = rng.randrange(len(good))
        path.write_bytes(good[:place] + rng.randbytes(1) + good[place + 1 :])
        with suppress(GrowError):
            copy(path, f"b.{rng.choice(['jpg', 'png', 'tif'])}", rng.random() < 0.5, Credit(ai_label=True))
            copied += 1
    assert copied > 30


def test_a_file_with_nothing_private_keeps_its_text_byte_for_byte():
    COLOUR.save("a.webp", exif=(exif := new_metadata("WEBP", {"prompt": {"1": PROMPT["3"]}}).exif))
    assert copy("a.webp", "b.webp") == ""
    assert Image.open("b.webp").info["exif"] == exif.removeprefix(b"Exif\0\0")
