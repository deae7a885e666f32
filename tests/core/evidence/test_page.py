"""The evidence page, and checking it as a stranger would."""

import html
import re
import shutil
import subprocess
from base64 import b64encode
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from grow_core import Claim, KeyStore, NotVerifiedError, examine, stamp_record, verify_page
from grow_core.evidence.layout import JPEG, OTHER, draw
from grow_core.evidence.statement import digest
from grow_core.evidence.verify import _read
from grow_core.reading.result import Resemblance
from tests.core.command import ROOT, grow, photo
from tests.core.evidence.authority import Authority
from tests.core.keys.entries import entry

MESSAGE = "Zoë <b>'$(touch hacked)'"
FROZEN = ROOT / "tests/frozen/page-1"


@pytest.fixture(scope="module")
def studio(tmp_path_factory, running_authority):
    """A marked and stamped picture, a crop of it, and that crop's page from before and after the stamp."""
    folder = tmp_path_factory.mktemp("studio")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("no_proxy", "*")
        key = KeyStore("keys").add("default", bytes(range(32)))
        photo().save("source.png")
        assert grow("mark", "source.png", "-o", "cup.png", "--message", MESSAGE).code == 0
        Image.open("cup.png").crop((100, 0, 600, 400)).save("found.jpg", quality=90)
        assert grow("evidence", "found.jpg", "-o", "unstamped.html").code == 0
        key.record.merge(entry(n, name="another.png", sha256=digest(str(n))) for n in range(6))
        running_authority.answer = running_authority.sign
        stamp_record(key, running_authority.url)
        links = "--original-link", "https://example.org/?a&b", "--copy-link", "<script>"
        assert grow("evidence", "found.jpg", "-o", "page.html", "--name", "Zoë <i>", *links).code == 0
    return folder


@pytest.fixture
def page(studio, authority):
    shutil.copytree(studio, ".", dirs_exist_ok=True)
    return Path("page.html").read_text("utf-8")


@pytest.fixture
def copy(page):
    key = KeyStore("keys").load("default")
    with open("found.jpg", "rb") as file:
        return examine(file, Path("for Acme.jpg"), [key]), key


def verify(text, authority, *more):
    Path("sent.html").write_text(text, "utf-8", newline="")
    return grow("verify", "sent.html", *more, "--trust", authority.root, "--keys", "nowhere")


def seen(page):
    return html.unescape(re.sub("<[^>]*>", "", page.partition("<body>")[2]))


def test_a_stranger_learns_who_signed_and_when(page, authority):
    (stamp,) = KeyStore("keys").load("default").record.stamps().values()
    result = verify(page, authority, "cup.png")
    assert result.code == 0 and f'signed by "Test Authority" at {stamp.time}' in result.out
    assert MESSAGE in result.out and "does not prove who made it" in result.out
    assert not Path("nowhere").exists()
    assert verify("\ufeff" + page.replace("\n", "\r\n"), authority).code == 0
    for file, words in (("found.jpg", "the copy that the page examined"), ("source.png", "not the file")):
        result = verify(page, authority, file)
        assert result.code == 1 and words in result.out


def test_a_file_that_cannot_be_used_is_an_error_and_no_verdict(page):
    for arguments, words in (
        (["lost.html"], "Cannot open lost.html"),
        (["page.html", "--trust", "lost.pem"], "Cannot open lost.pem"),
        (["page.html", "--trust", "cup.png"], "not a certificate"),
    ):
        result = grow("verify", *arguments)
        assert result.code == 2 and words in result.err


def test_a_page_with_no_stamp_fails(page, authority):
    unstamped = Path("unstamped.html").read_text("utf-8")
    assert "There is no time stamp" in unstamped and "Notice text" not in unstamped
    for text in (unstamped, "<html>", ""):
        result = verify(text, authority)
        assert result.code == 1 and "no time stamp" in result.out


def test_no_certificate_is_trusted_for_being_on_the_page(page, authority, tmp_path_factory):
    key = KeyStore("keys").load("default")
    (recorded,) = key.record.with_hash(digest(Path("cup.png").read_bytes()))
    key.record.delete([recorded.id])
    key.record.add(replace(recorded, proofs=()))
    with Authority(tmp_path_factory.mktemp("forger")) as forger:  # of the same name
        with open(forger.folder / "middle.pem", "a") as chain:  # which its replies hold
            chain.write(forger.root.read_text())
        assert not stamp_record(key, forger.url).trusted
    assert grow("evidence", "found.jpg", "-o", "forged.html").code == 0
    for trust in ([], [authority.root]):
        with pytest.raises(NotVerifiedError, match="no trusted root"):
            verify_page("forged.html", trust=trust)
    assert verify_page("forged.html", trust=[forger.root])


def test_a_page_of_this_format_verifies_for_good():
    (proven,) = verify_page(FROZEN / "page.html", trust=[FROZEN / "root.pem"])
    assert (proven.signer, proven.message) == ("Test Authority", MESSAGE)


EDITS = {
    "the year": lambda page: re.sub(r"\b20\d\d-(?=\d\d-)", "2001-", page),
    "a shown date": lambda page: re.sub(r"(Time-stamped on )\d+", r"\g<1>2001", page),
    "the message": lambda page: page.replace("“<bdi>Zoë", "“<bdi>Eve"),
    "the original": lambda page: re.sub("(webp;base64,.{99})..", r"\1AA", page),
    "the copy": lambda page: re.sub("(jpeg;base64,.{999})..", r"\1AA", page),
    "an overlay": lambda page: page.replace("<h1>", '<img src="data:,"><h1>'),
    "the report": lambda page: page.replace("&quot;findings&quot;: [", "&quot;findings&quot;: [7, "),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_page_fails(page, authority, edit):
    assert EDITS[edit](page) != page
    result = verify(EDITS[edit](page), authority)
    assert result.code == 1 and "Not verified" in result.out


@pytest.mark.parametrize("field", ["thumbnail", "message", "file", "key", "recorded", "time", "signer"])
def test_a_page_that_was_drawn_again_around_a_lie_fails(page, authority, field):
    report, files = _read("page.html")
    lie = b"salt\nEve"
    files = {**files, digest(lie): (JPEG if field == "thumbnail" else OTHER, lie)}
    (finding,) = report.findings
    (original,) = finding.originals
    value = {"key": "0000-0000-0000", "signer": "Eve"}.get(field, digest(lie))
    change = {field: "2001-01-01T00:00:00Z" if field in ("recorded", "time") else value}
    part = "seal" if field in ("time", "signer") else "statement"
    original = replace(original, **{part: replace(getattr(original, part), **change)})
    finding = replace(finding, originals=[original], key=original.statement.key)
    result = verify(draw(replace(report, findings=[finding]), files), authority)
    assert result.code == 1 and "does not match" in result.out


def test_the_pages_own_openssl_commands_check_it(page, authority):
    shutil.copy(authority.root, "authority.pem")
    commands = html.unescape(re.search("<pre>(.*)</pre>", page, re.DOTALL)[1])
    ran = subprocess.run(["sh", "-ec", commands], capture_output=True, text=True, check=True)
    assert "Verification: OK" in ran.stdout and "Time stamp: " in ran.stdout
    assert Path("message-1.txt").read_text("utf-8").endswith(MESSAGE) and not Path("hacked").exists()
    assert Image.open("picture-1.webp").format == "WEBP"
    Path("page.html").write_text(EDITS["the original"](page), "utf-8")
    assert (
        "Verification: FAILED"
        in subprocess.run(["sh", "-c", commands], capture_output=True, text=True).stdout
    )


def test_the_artists_words_stay_text_and_the_notice_affirms_nothing(page):
    assert not re.search("<script|<i>|<b>'|<a [^>]*http", page)
    text = seen(page)
    for words in (
        "Zoë <i>'s invisible mark",
        "remove this copy of my work: <script>",
        "example.org/?a&b",
        MESSAGE,
    ):
        assert words in text
    assert text.count("[ ] ") == 3
    assert text.index("Time-stamped on") < text.index("Notice text") < text.index("SHA-256")
    assert not any(each in page for each in ("another.png", digest("0"), b64encode(b"RIFF0").decode()))


@pytest.mark.parametrize("role", [" recipient", ""], ids=["a recipient", "from a ledger that does not say"])
def test_a_recipient_is_named_only_by_choice(page, authority, role):
    ledger = Path("keys/default/ledger.txt")
    ledger.write_text(ledger.read_text().replace('" own', f'"{role}'))
    shutil.copy("found.jpg", "for Zoë.jpg")
    for options, named in (((), False), (("--show-message",), True)):
        assert grow("evidence", "for Zoë.jpg", "-o", "sent.html", "--force", *options).code == 0
        report, files = _read("sent.html")
        held = repr(report) + "".join(data.decode(errors="ignore") for _, data in files.values())
        assert ("Zoë" in held, "cup.png" in held) == (named, named)
        assert verify_page("sent.html", trust=[authority.root])[0].message == (MESSAGE if named else None)


def test_a_secret_that_is_typed_in_stays_off_the_page(copy):
    copy, key = copy
    secret = bytes(range(32)).hex()
    assert secret not in copy.page(key, Claim(secret, f"see {secret}"))


def test_each_kind_of_finding_claims_only_what_it_has(copy):
    copy, key = copy
    (match,) = copy.reading.matches
    copied = replace(match, work=None)

    def text(*matches, **more):
        return seen(replace(copy, reading=replace(copy.reading, matches=matches, **more)).page(key))

    collage = text(copied, match)
    assert collage.index("shows a picture that they recorded") < collage.index("no record of marking")
    assert "one of 2 pictures" in text(replace(copied, candidates=(match.work, match.work)))
    damaged = text(replace(copied, record_damaged=True))
    assert "record could not be read" in damaged and "no record" not in damaged
    alike = text(resembles=(Resemblance("default", match.work),))
    assert "No mark was read" in alike and not re.search("carries|in the mark|by luck", alike)
    key.ledger.add("@ada")
    both = text(replace(copied, role="author", message="@ada"), replace(match, role="recipient"))
    assert both.count("This copy carries") == 1 and "own mark“@ada”" in both
