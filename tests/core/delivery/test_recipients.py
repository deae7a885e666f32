import random

import pytest

from grow_core import GrowError, read_recipients
from grow_core.delivery.recipients import labels_of, recipients_in, without_name

LISTS = {
    'Ann\r\n""\r\n"Lee, Bob"\r\n': ["Ann", "Lee, Bob"],
    "Ann\n\n Lee, Bob \nAcme; Sons": ["Ann", "Lee, Bob", "Acme; Sons"],
    'Name;Email\nAnn Lee;ann@example.com\n;\n"Bob; Jr";bob@example.com\n': ["Ann Lee", "Bob; Jr"],
    "sep=;\r\nE-mail;Client name\r\nann@example.com;Lee, Ann\r\n": ["Lee, Ann"],
    "Spring sale,\n,\nname,email\nAnn,ann@example.com\nname,email\nBob,\n": ["Ann", "Bob"],
    "Name\tEmail\nLee, Ann\tann@example.com": ["Lee, Ann"],
    "Name, Email\nAnn, ann@example.com": ["Ann"],
    "Recipients\rAnn\rBob": ["Ann", "Bob"],
    ",Ann,\n,Bob,\n": ["Ann", "Bob"],
    "ann@example.com\nbob@example.com": ["ann@example.com", "bob@example.com"],
    '"Ann ""Red"" Lee"\nBob "the Builder" Jr\n"Acme\nLtd"': [
        'Ann "Red" Lee',
        'Bob "the Builder" Jr',
        "Acme Ltd",
    ],
    "```csv\nAnn\n```": ["Ann"],
    "\n": [],
}


@pytest.mark.parametrize("text", LISTS)
def test_a_list_is_read_as_it_was_saved(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode("utf-8-sig"))
    assert read_recipients(tmp_path / "list.csv") == recipients_in(text) == LISTS[text]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("Ann,ann@example.com\nBob,bob@example.com", "Which column"),
        ("Ann, ann@example.com", "Which column"),
        ("Who;Where\nAnn;Paris", "1 “Who”, 2 “Where”"),
        ("First name,Last name\nAnn,Lee", "Which column"),
        ("Email,Company\nann@example.com,Acme", "Which column"),
        ("Name,Email\n,ann@example.com", "has no recipient"),
        ("Spring sale\nName\nAnn", "looks like a heading"),
        ('"Ann\nBob', "never closed"),
        ("A\0n\0n\0", "not plain text"),
    ],
)
def test_a_list_that_could_mean_two_things_is_refused(text, why):
    with pytest.raises(GrowError, match=why):
        recipients_in(text)


def test_a_column_can_be_chosen():
    table = "Who;Email\nAnn;ann@example.com"
    assert recipients_in(table, "who") == recipients_in(table, "1") == ["Ann"]
    assert recipients_in("Ann,ann@example.com", "2") == ["ann@example.com"]
    with pytest.raises(GrowError, match="Which column"):
        recipients_in(table, "3")


def test_each_recipient_has_a_safe_label_of_their_own():
    labels = labels_of([" Zoë B ", "", "../x", "Ann", "ann", "Ann", "CON", "con.x", "???", "कविता", "สมศักดิ์"])
    assert list(labels) == ["Zoë B", "../x", "Ann", "ann", "CON", "con.x", "???", "कविता", "สมศักดิ์"]
    assert [labels[name] for name in ("Zoë B", "Ann", "कविता", "สมศักดิ์")] == ["Zoë_B", "Ann", "कविता", "สมศักดิ์"]
    assert len({label.lower().split(".")[0] for label in labels.values()} - {"", "con"}) == 9


def test_no_two_names_share_a_folder_in_separate_runs():
    rng, folders = random.Random(0), {}
    names = ["a.b@example.org", "a_b@example.org", "x" * 60, "x" * 61]
    names += ["".join(rng.choices("aA._ /@", k=3)).strip() or "a" for _ in range(300)]
    for name in names * 2:
        (label,) = labels_of([name], list(folders)).values()
        assert folders.setdefault(label, name) == name
    assert len({label.casefold() for label in folders}) == len(folders) == len(set(names))


@pytest.mark.parametrize(
    ("text", "name", "rest"),
    [
        ("ComfyUI_Acme_Ltd_00001_", "Acme Ltd", "ComfyUI_00001_"),
        ("for acme-ltd final", "Acme Ltd", "for final"),
        ("Zoe\u0308 portrait", "Zoë", "portrait"),
        ("ann@example_com", "ann@example.com", ""),
        (labels_of(["Lee, Bob"])["Lee, Bob"], "Lee, Bob", ""),
        ("_primrose_roses", "rose", "_primrose_roses"),
    ],
)
def test_a_name_comes_out_of_a_files_name(text, name, rest):
    assert without_name(text, name) == rest
