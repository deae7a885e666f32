import pytest

from grow_core.errors import GrowError
from grow_core.keys.backup import Unsaved, note_folder_copied, unsaved
from grow_core.keys.keystore import KeyStore
from grow_core.keys.restore import restore
from tests.core.keys.entries import entry, export_history, export_key, imported


@pytest.fixture
def home(tmp_path):
    store = KeyStore(tmp_path / "home")
    ledger = store.create("default").ledger
    ledger.add("first, and rather long")
    ledger.add("第二")
    return store


@pytest.fixture
def away(tmp_path):
    return KeyStore(tmp_path / "away")


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_key_and_ledger_move_together(home, away, encoding, newline):
    result = imported(away, export_key(home, "default").decode().replace("\n", newline).encode(encoding))
    assert (result.key.name, result.outcome, result.messages) == ("default", "added", 2)
    assert export_key(away, "default") == export_key(home, "default")


def test_a_clash_keeps_both_and_a_repeat_adds_nothing(home, away):
    own = away.create("default")
    results = [imported(away, export_key(home, "default")) for _ in range(2)]
    assert [(each.key.name, each.outcome) for each in results] == [
        ("default-2", "added"),
        ("default-2", "merged"),
    ]
    assert away.load("default") == own
    assert away.load("default-2").same_secret(home.load("default"))


def test_the_same_key_merges_ledgers_and_keeps_the_earlier_time(home, away):
    ledger = imported(away, export_key(home, "default")).key.ledger
    word = ledger.add("marked in both places")
    ledger.add("only marked away")
    ledger.merge(f'{word:016x} 2001-01-01T00:00:00Z "marked in both places"'.encode())
    home.load("default").ledger.add("marked in both places")
    merged = imported(home, export_key(away, "default")).key.ledger
    assert len(merged.words()) == 4
    assert merged.find(word).first_marked == "2001-01-01T00:00:00Z"


DAMAGE = {
    "emptied": lambda path: path.write_text(""),
    "deleted": lambda path: path.unlink(),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:40]),
    "mistyped": lambda path: path.write_text(path.read_text().replace("secret ", "secret x")),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("used", [False, True])
@pytest.mark.parametrize("backup", [export_key, KeyStore.key_file])
def test_a_backup_repairs_its_damaged_key(away, damage, used, backup):
    key = away.create("default")
    if used:
        key.ledger.add("@ada")
    data = backup(away, "default")
    DAMAGE[damage](key.folder / "key.txt")
    assert imported(away, data).outcome == "repaired"
    assert (away.names(), away.load("default")) == (["default"], key)


@pytest.mark.parametrize(("damage", "used"), [("emptied", True), ("cut", False), ("mistyped", False)])
def test_another_key_never_takes_a_damaged_ones_place(home, away, damage, used):
    key = away.create("default")
    if used:
        key.ledger.add("@ada")
    DAMAGE[damage](key.folder / "key.txt")
    remains = (key.folder / "key.txt").read_bytes()
    assert imported(away, export_key(home, "default")).key.name == "default-2"
    assert (key.folder / "key.txt").read_bytes() == remains


def test_with_no_default_the_imported_key_becomes_it_and_keeps_its_name(home, away):
    studio = home.create("studio")
    imported(away, home.key_file("studio") + b"name studio\n")
    imported(away, export_key(home, "default"))
    key, made = away.load_for_marking("default")
    assert (key.name, key.same_secret(studio), made) == ("studio", True, False)


def test_a_history_holds_no_secret_even_from_an_old_ledger(home):
    secret = home.key_file("default").split()[3]
    for pasted in (secret, home.key_file("default"), secret[:32] + b"\n" + secret[32:]):
        home.load("default").ledger.add(pasted.decode())
    history = export_history(home, "default")
    assert secret[:32] not in history and b"rather long" in history


def test_what_is_not_in_a_backup(home, away):
    key = home.load("default")
    assert unsaved(key) == Unsaved(True, 2, 0)
    note_folder_copied(key)
    key.ledger.add("@short")
    key.ledger.add("another long message")
    key.record.add(entry(1))
    assert unsaved(key) == Unsaved(False, 1, 1)
    assert unsaved(imported(away, export_key(home, "default")).key) == Unsaved(False, 0, 0)


def test_messages_in_a_ledger_that_was_lost_and_begun_again_are_not_in_a_backup(home):
    key = home.load("default")
    note_folder_copied(key)
    (key.folder / "ledger.txt").unlink()
    key.ledger.add("marked after the loss")
    assert unsaved(key) == Unsaved(False, 1, 0)


def test_pictures_in_a_record_that_was_lost_and_begun_again_are_not_in_a_backup(home):
    key = home.load("default")
    key.record.merge([entry(1), entry(2)])
    note_folder_copied(key)
    assert unsaved(key).pictures == 0
    (key.folder / "record.sqlite").unlink()
    key.record.add(entry(3, time="2027-01-02T08:30:01Z"))
    assert unsaved(key).pictures == 1


def test_a_cut_backup_gives_the_key_and_counts_what_is_lost(home, away):
    result = restore(away, [("cut.txt", export_key(home, "default")[:-9])])
    assert result.keys[0].messages == 1 and "lacks 1 message." in result.problems[0]


@pytest.mark.parametrize("extra", [b"", b"name ../outside\n"])
def test_a_file_without_a_usable_name_gets_one(home, away, extra):
    assert imported(away, home.key_file("default") + extra).key.folder == away.root / "default"
    home.create("other")
    assert imported(away, home.key_file("other") + extra).key.folder == away.root / "imported"


@pytest.mark.parametrize("data", [b"", bytes(range(256)), b"grow-key 1\nsecret 00\ncheck 00\n"])
def test_other_files_are_refused(away, data):
    with pytest.raises(GrowError, match="damaged"):
        imported(away, data)
    assert away.names() == []
