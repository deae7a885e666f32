import pytest

from grow_core.errors import GrowError
from grow_core.store.backup import export_key, import_key
from grow_core.store.keystore import KeyStore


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
    result = import_key(away, export_key(home, "default").decode().replace("\n", newline).encode(encoding))
    assert (result.key.name, result.created, result.messages, result.lost) == ("default", True, 2, 0)
    assert export_key(away, "default") == export_key(home, "default")


def test_a_clash_keeps_both_and_a_repeat_adds_nothing(home, away):
    own = away.create("default")
    results = [import_key(away, export_key(home, "default")) for _ in range(2)]
    assert [(each.key.name, each.created) for each in results] == [("default-2", True), ("default-2", False)]
    assert away.load("default") == own
    assert away.load("default-2").same_secret(home.load("default"))


def test_the_same_key_merges_ledgers_and_keeps_the_earlier_time(home, away):
    ledger = import_key(away, export_key(home, "default")).key.ledger
    word = ledger.add("marked in both places")
    ledger.add("only marked away")
    ledger.merge(f'{word:016x} 2001-01-01T00:00:00Z "marked in both places"'.encode())
    home.load("default").ledger.add("marked in both places")
    merged = import_key(home, export_key(away, "default")).key.ledger
    assert len(merged.words()) == 4
    assert merged.find(word).first_marked == "2001-01-01T00:00:00Z"


def test_a_backup_restores_beside_a_damaged_key(home):
    data = export_key(home, "default")
    (home.root / "default" / "key.txt").write_text("")
    assert import_key(home, data).key.name == "default-2"


def test_a_cut_backup_gives_the_key_and_counts_what_is_lost(home, away):
    result = import_key(away, export_key(home, "default")[:-5])
    assert (result.messages, result.lost) == (1, 1)


@pytest.mark.parametrize("extra", [b"", b"name ../outside\n"])
def test_a_file_without_a_usable_name_gets_one(home, away, extra):
    assert import_key(away, home.key_file("default") + extra).key.folder == away.root / "imported"


@pytest.mark.parametrize("data", [b"", bytes(range(256)), b"grow-key 1\nsecret 00\ncheck 00\n"])
def test_other_files_are_refused(away, data):
    with pytest.raises(GrowError, match="Cannot import"):
        import_key(away, data)
    assert away.names() == []
