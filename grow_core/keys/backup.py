"""A key, its ledger and its record as one text file, and how much of them is known to be in one."""

import hashlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from ..disk import checked_line, contents, counted, replace_file
from ..errors import DamagedRecordError, GrowError
from ..format.payload import travels_whole
from ..record.database import RECORD_FILE
from ..record.entry import Recorded, Stamp
from .key import Key
from .keyfile import field
from .keystore import KeyStore
from .ledger import Entry, to_lines
from .salvage import remains_of

HISTORY = "grow-history"  # the first word of an export that leaves the secret out
STATE_FILE = "backed-up.txt"
ROUTINE_BYTES = 1 << 20  # of pictures in a routine backup: some 200
_COUNTS = ("messages", "pictures", "stamps", "credits", "left-out", "damaged")


@dataclass(frozen=True)
class Backup:
    """What one holds. Give it to `note_saved` once the file is safe."""

    secret: bool
    facts: frozenset[str]
    last_change: int  # of the record, or 0 if it lacks something that the last whole backup lacks too
    messages: int
    pictures: int
    left_out: int  # pictures that a routine backup had no room for
    problems: tuple[str, ...]


@dataclass(frozen=True)
class Unsaved:
    secret: bool
    messages: int  # long ones and recipients, since the key reads the others by itself
    pictures: int
    credit: bool = False

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __str__(self) -> str:
        parts = {
            "the secret": self.secret,
            counted(self.messages, "message"): self.messages,
            counted(self.pictures, "picture"): self.pictures,
            "the credit": self.credit,
        }
        return ", ".join(words for words, amount in parts.items() if amount)


def write_backup(store: KeyStore, name: str, file: BinaryIO, secret: bool, history: bool) -> Backup:
    """Without `history`, only some pictures go in. A damaged record gives what is left of it."""
    key, default = store.load(name), store.default()
    file.write(store.key_file(name) if secret else f"{HISTORY} 1\n".encode())
    file.write(f"fingerprint {key.fingerprint}\nname {key.name}\n".encode())
    if default:
        file.write(b"default yes\n" if default == key.name else b"default no\n")
    known = key.ledger.entries()
    # GROW 0.1 let a secret into a message.
    messages = {w: each for w, each in known.items() if secret or key.without_secrets(each.text) == each.text}
    credit, problems, start = key.credit_line(), _ledger_problems(key), file.tell()

    def write(entries: Iterable[Recorded], stamps: Collection[Stamp], left_out: int = 0) -> int:
        """The counts come first, to show up a file that was cut short, so they are filled in last."""
        file.seek(start)
        file.truncate()
        file.write(_counts([0] * len(_COUNTS)) + credit + to_lines(messages))
        file.writelines(checked_line("stamp", vars(stamp)) for stamp in stamps)
        rows = listed = 0
        for entry in entries:
            file.write(checked_line("picture", entry.cleaned(key.without_secrets).members()))
            rows, listed = rows + 1, listed + (entry.clip is None)
        file.seek(start)
        file.write(_counts([len(messages), rows, len(stamps), bool(credit), left_out, bool(problems)]))
        return listed

    change = 0
    try:
        changes = key.record.changes()
        entries, stamps, left_out = _whole(key) if history else _routine(key, changes)
        pictures = write(entries, stamps, left_out)
        if history or changes.keys() <= {entry.id for entry in entries}:
            change = max(changes.values(), default=0)
    except GrowError as error:  # the secret matters most
        problems.append(f"The backup holds the key and its messages, but may lack pictures. {error}")
        left_out, pictures = 0, write([], [])
        if key.folder and isinstance(error, DamagedRecordError):
            with remains_of(key.folder / RECORD_FILE) as remains:
                pictures = write(remains.entries(), remains.stamps())
    facts = frozenset(facts_of(known, credit))
    return Backup(secret, facts, change, len(messages), pictures, left_out, tuple(problems))


def _ledger_problems(key: Key) -> list[str]:
    lines = key.ledger.damaged()
    text = (
        f"The ledger of '{key.name}' has {counted(lines, 'damaged line')}, so some marks may read as a code. "
        f"Import your latest backup, then press Repair in the sidebar or run `key repair {key.name}`."
    )
    return [text] if lines else []


def problems_of(key: Key) -> list[str]:
    """Whatever is damaged, as far as a quick look shows."""
    problems = _ledger_problems(key)
    for look in (key.record.count, lambda: key.credit):
        try:
            look()
        except GrowError as error:
            problems.append(str(error))
    return problems


def _counts(values: list[int]) -> bytes:
    return "".join(f"{name} {value:<10d}\n" for name, value in zip(_COUNTS, values, strict=True)).encode()


def _whole(key: Key) -> tuple[Iterable[Recorded], list[Stamp], int]:
    return key.record.entries(), list(key.record.stamps().values()), 0


def _routine(key: Key, changes: Iterable[str]) -> tuple[Iterable[Recorded], list[Stamp], int]:
    """As many as fit, their stamps, and how many are left out. Changes come first, then the newest."""
    entries, room, left_out = list[Recorded](), ROUTINE_BYTES, key.record.count()
    for id in dict.fromkeys([*changes, *(entry.id for entry in key.record.page(0, 1000))]):
        frames = key.record.frames(id)
        if (room := room - sum(len(checked_line("picture", each.members())) for each in frames)) < 0:
            break
        entries, left_out = entries + frames, left_out - bool(frames)
    roots = {proof.root for entry in entries for proof in entry.proofs}
    return entries, [stamp for root, stamp in key.record.stamps().items() if root in roots], max(left_out, 0)


def facts_of(messages: dict[int, Entry], credit: bytes = b"") -> set[str]:
    """A token for each thing, besides pictures, that the secret alone would not bring back."""
    worth = (
        (word, entry) for word, entry in messages.items() if entry.recipient or not travels_whole(entry.text)
    )
    facts = {f"{word:016x}{'r' * entry.recipient}" for word, entry in worth}
    return facts | ({f"credit-{hashlib.sha256(credit).hexdigest()[:16]}"} if credit else set())


def unsaved(key: Key) -> Unsaved:
    """It is only a reminder: losing its file brings the warning back."""
    secret, facts = _state(key)
    try:
        pictures = key.record.count_unsaved()
    except GrowError:  # which must not hide the state of the key
        pictures = 0
    messages = len(facts_of(key.ledger.entries()) - facts)
    return Unsaved(not secret, messages, pictures, bool(facts_of({}, key.credit_line()) - facts))


def note_saved(key: Key, backup: Backup) -> None:
    note_facts(key, backup.secret, backup.facts)
    with suppress(GrowError):  # a key on a read-only disk can be exported all the same
        key.record.note_saved(backup.last_change, whole=not backup.left_out)


def note_folder_copied(key: Key) -> None:
    note_facts(key, True, facts_of(key.ledger.entries(), key.credit_line()))
    key.record.note_saved(max(key.record.changes().values(), default=0))


def note_facts(key: Key, secret: bool = False, facts: Iterable[str] = ()) -> None:
    """Those are in a backup. What the key no longer holds is dropped."""
    had_secret, had = _state(key)
    kept = (had | set(facts)) & facts_of(key.ledger.entries(), key.credit_line())
    text = f"fingerprint {key.fingerprint}\nsecret {secret or had_secret:d}\nfacts {','.join(sorted(kept))}\n"
    with suppress(OSError):
        if key.folder:
            replace_file(key.folder / STATE_FILE, text.encode(), private=True)


def _state(key: Key) -> tuple[bool, set[str]]:
    with suppress(OSError):
        data = contents(key.folder / STATE_FILE) if key.folder else b""
        if field(data, "fingerprint") == key.fingerprint:
            return field(data, "secret") == "1", set(field(data, "facts").split(","))
    return False, set()
