"""Imports whatever a user kept: exports, key files, histories, keys' folders, or a zip of them."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path, PurePosixPath
from typing import Any

from ..disk import checked_lines, contents, counted, plain_ascii
from ..errors import DamagedRecordError, GrowError
from ..format.payload import from_word
from ..format.secret import Secret
from ..record.database import RECORD_FILE
from ..record.entry import MALFORMED, Recorded, Stamp, entry_from, from_members
from .backup import HISTORY, STATE_FILE, facts_of, note_facts
from .credit import CREDIT_FILE, credit_line, latest_credit
from .key import Key
from .keyfile import KEY_FILE, decode_secret, encode_secret, field
from .keystore import DEFAULT_FLAG, DEFAULT_NAME, KeyExistsError, KeyStore, is_key_name
from .ledger import LEDGER_FILE, LINE, Lines
from .parts import OURS, Part, parts_of
from .salvage import Remains, repair_record

_BATCH = 500  # entries in one transaction
_RANKS = {"yes": 0, "no": 3}  # by a backup's word on whether its key was the default
_COUNTED = {
    "messages": "message",
    "pictures": "recorded picture",
    "stamps": "time stamp",
    "credits": "credit",
}


@dataclass
class Imported:
    key: Key  # under the name it has in this store, which differs from the backup's after a clash
    outcome: str = "merged"  # or "added"; or "repaired", if the store had it with a damaged file
    words: set[int] = dataclasses.field(default_factory=set, repr=False)
    ids: set[str] = dataclasses.field(default_factory=set, repr=False)
    recorded: int = 0  # pictures that were on record when a routine backup left some out

    @property
    def messages(self) -> int:
        return len(self.words)

    @property
    def pictures(self) -> int:
        """A clip counts once."""
        return len(self.ids)


@dataclass(frozen=True)
class Restored:
    keys: list[Imported]  # each key once
    problems: list[str]  # for the user. What else could be imported has been
    notes: list[str]


def restore(store: KeyStore, files: Iterable[tuple[str, bytes | Path]]) -> Restored:
    """`files` are names, each with its bytes or the path of a file or folder. Raises if all fail."""
    job = _Import(store)
    with ExitStack() as archives:
        found = (parts_of(PurePosixPath(name), source, archives, job.reporting) for name, source in files)
        job.run(list(chain.from_iterable(found)))
    if not job.keys:
        raise GrowError(" ".join(job.problems[:5]) or "Found no GROW key to import.")
    for each in job.keys.values():
        if each.recorded and (lacking := each.recorded - each.key.record.count()) > 0:
            job.notes.append(
                f"The backup of '{each.key.name}' left out older pictures, and {lacking:,} are still "
                "missing here. Import the key's whole history too."
            )
    return Restored(list(job.keys.values()), job.problems, job.notes)


class _Import:
    def __init__(self, store: KeyStore) -> None:
        self._store = store
        self._beside: dict[PurePosixPath, set[str]] = {}  # the keys that came in each folder
        self.keys: dict[str, Imported] = {}  # by fingerprint
        self.problems: list[str] = []
        self.notes: list[str] = []

    @contextmanager
    def reporting(self, name: object) -> Iterator[None]:
        try:
            yield
        except GrowError as error:
            problem = f"{name} {error}" if isinstance(error, _Partly) else f"Cannot import {name}: {error}"
            if problem not in self.problems:
                self.problems.append(problem)

    def run(self, parts: list[Part]) -> None:
        """Keys come before what is matched to them, and ledgers before records."""
        texts, records = list[Part](), list[Part]()
        for part in parts:
            with self.reporting(part.path):
                self._sort(part, texts, records)
        self._add_keys(texts, {part.path.parent for part in parts if part.path.name == DEFAULT_FLAG})
        for part in texts:
            with self.reporting(part.path):
                for header, pieces in part.sections():
                    with self.reporting(part.path):
                        self._add_section(part, header, pieces)
        for part in records:
            with self.reporting(part.path), part.remains() as remains:
                self._add_record(part, remains)

    def _sort(self, part: Part, texts: list[Part], records: list[Part]) -> None:
        name = part.path.name
        if name in (STATE_FILE, DEFAULT_FLAG) or (name.startswith("ledger") and not part.head):
            return
        is_database = part.head.startswith(b"SQLite format 3\0") and (part.chosen or part.named_like_ours)
        if is_database or name == RECORD_FILE:
            records.append(part)
        elif OURS.search(plain_ascii(part.head)):
            texts.append(part)
        elif part.chosen or name in (KEY_FILE, LEDGER_FILE, CREDIT_FILE):
            raise GrowError("it is empty, damaged or not a GROW key, nor part of one's backup.")
        elif part.named_like_ours:
            self.notes.append(f"Passed over {part.path}, which is not a GROW backup.")

    def _add_keys(self, texts: list[Part], flagged: set[PurePosixPath]) -> None:
        found = []
        for part in texts:
            with self.reporting(part.path):
                for header, _ in part.sections():
                    with suppress(GrowError):  # `_add_section` reports it
                        name = field(header, "name") or part.path.parent.name.lower()
                        default = "yes" if part.path.parent in flagged else field(header, "default")
                        rank = _RANKS.get(default, 1 if name == DEFAULT_NAME else 2)
                        found.append((rank, part.path, name, decode_secret(header)))
        for rank, path, name, secret in sorted(found, key=itemgetter(0)):
            with self.reporting(path):
                key, outcome = _place(self._store, name, secret)
                if rank != _RANKS["no"] and self._store.default() is None:
                    self._store.make_default(key.name)
                note_facts(key, secret=True)
                self.keys.setdefault(key.fingerprint, Imported(key, outcome))
                self._beside.setdefault(path.parent, set()).add(key.fingerprint)

    def _add_section(self, part: Part, header: bytes, pieces: Iterator[bytes]) -> None:
        keys = self._store.load_all()[0]
        if field(header, HISTORY) or field(header, "grow-key") or part.path.name == KEY_FILE:
            fingerprint = _fingerprint(header)
            key = self._owner([key for key in keys if key.fingerprint == fingerprint])
            self._add_backup(key, header, pieces)
            return
        for piece in filter(OURS.search, pieces):  # a ledger's lines hold true under no other key
            owners = [
                key for key in keys if Lines(key, piece).entries or latest_credit(piece, key.fingerprint)
            ]
            lost = Lines(self._owner(owners), piece).damaged if len(owners) < 2 and LINE.search(piece) else 0
            for key in owners:
                self._add_lines(key, piece)
            if lost:
                self.problems.append(
                    f"{part.path} has {counted(lost, 'damaged line')}. The rest were imported."
                )

    def _add_backup(self, key: Key, header: bytes, pieces: Iterator[bytes]) -> None:
        found, listed = Counter[str](), 0
        for number, piece in enumerate(pieces):
            # Further counts belong to a backup whose first line is damaged, and whose key is unknown.
            other = next(islice(re.finditer(rb"(?m)^ *messages +\d", piece), int(number == 0), None), None)
            piece = piece[: other.start()] if other else piece
            entries = list(_parsed(entry_from, checked_lines("picture", piece)))
            stamps = list(_parsed(partial(from_members, Stamp), checked_lines("stamp", piece)))
            found.update(self._add_lines(key, piece), pictures=len(entries), stamps=len(stamps))
            listed += self._add_entries(key, entries, stamps)
            if other:
                raise GrowError("another backup is joined on, whose start is damaged. Try another copy.")
        if left_out := _number(header, "left-out"):
            self._imported(key).recorded = listed + left_out
        lost = {noun: _number(header, kind) - found[kind] for kind, noun in _COUNTED.items()}
        if lacks := " and ".join(counted(count, noun) for noun, count in lost.items() if count > 0):
            raise _Partly(
                f"is cut short or damaged, and lacks {lacks}. Make the backup again, and import that."
            )
        if field(header, "fingerprint") and not field(header, "pictures"):
            raise _Partly("is cut short, and lacks its history. Make the backup again, and import that.")
        if _number(header, "damaged"):
            raise _Partly("was made from a damaged record or ledger. Import an earlier backup too.")

    def _add_lines(self, key: Key, data: bytes) -> dict[str, int]:
        """Messages, and a credit."""
        messages, credit, line = key.ledger.merge(data), latest_credit(data, key.fingerprint), b""
        if credit:
            (when, value), own = credit, latest_credit(key.credit_line(), key.fingerprint)
            line = credit_line(key.fingerprint, when, value)
            if own is None or own[0] < when:
                key.set_credit(value, when)
        self._imported(key).words.update(messages)
        if messages or credit:
            note_facts(key, facts=facts_of(messages, line))
        return {"messages": len(messages), "credits": bool(credit)}

    def _add_entries(self, key: Key, entries: list[Recorded], stamps: list[Stamp]) -> int:
        """Returns how many of them are listed."""
        try:
            if entries or stamps:
                key.record.merge(entries, stamps, saved=True)
        except DamagedRecordError:
            self.notes += filter(None, [repair_record(key)])
            key.record.merge(entries, stamps, saved=True)
        self._imported(key).ids.update(entry.clip or entry.id for entry in entries)
        return sum(entry.clip is None for entry in entries)

    def _add_record(self, part: Part, remains: Remains) -> None:
        entries = remains.entries()
        if batch := list(islice(entries, _BATCH)):
            key, stamps = self._owner(self._keys_of(part, remains.fingerprint(), batch)), remains.stamps()
        while batch:
            self._add_entries(key, batch, stamps)
            batch, stamps = list(islice(entries, _BATCH)), []
        if remains.damaged:
            raise _Partly(
                "is damaged, or not a record of pictures. All that could be read of it was imported."
            )

    def _keys_of(self, part: Part, fingerprint: str | None, entries: list[Recorded]) -> list[Key]:
        """A record of format 1 does not name its key. A ledger tells, or else the one key beside it."""
        keys, words = self._store.load_all()[0], {entry.word for entry in entries if entry.word is not None}
        if fingerprint:
            return [key for key in keys if key.fingerprint == fingerprint]
        beside = [self.keys[each].key for each in self._beside.get(part.path.parent, ())]
        possible = [key for key in beside if len(beside) == 1 and all(from_word(key, word) for word in words)]
        return [key for key in keys if any(map(key.ledger.find, words))] or possible

    def _owner(self, keys: list[Key]) -> Key:
        """Of twins, the one that this import has used."""
        if not keys:
            raise GrowError("its key is not on this machine. Import it together with its key file.")
        return self._imported(keys[0]).key

    def _imported(self, key: Key) -> Imported:
        return self.keys.setdefault(key.fingerprint, Imported(key))


class _Partly(GrowError):
    """Its text follows the file's name."""


def _fingerprint(header: bytes) -> str:
    try:
        if field(header, HISTORY):
            return field(header, "fingerprint")
        return Secret(decode_secret(header)).fingerprint
    except GrowError as error:
        raise GrowError(f"{error}. Try another copy.") from None


def _number(header: bytes, name: str) -> int:
    digits = field(header, name)[:18]
    return int(digits) if digits.isdigit() else 0


def _parsed[Value](
    parse: Callable[[dict[str, Any]], Value], lines: Iterable[dict[str, Any]]
) -> Iterator[Value]:
    for members in lines:
        with suppress(*MALFORMED):
            yield parse(members)


def _place(store: KeyStore, name: str, secret: bytes) -> tuple[Key, str]:
    """A secret belongs with its twin, in its own damaged folder, or under a free name. `name` may be none."""
    named = is_key_name(name)
    while True:  # again after a clash, which may be a parallel import
        sound, _ = store.load_all()
        twins = [key for key in sound if key.same_secret(Secret(secret))]
        damaged = sorted(set(store.names()) - {key.name for key in sound})
        signs = {each: _is_of(store.folder(each), secret) for each in damaged}
        guessed = [] if twins else [name] if named else damaged if len(damaged) == 1 else []
        proven = [each for each in damaged if signs[each]]
        if broken := proven or [each for each in guessed if signs.get(each, False) is None]:
            return store.repair(broken[0], secret), "repaired"
        if twins:
            return min(twins, key=lambda key: key.name != name), "merged"
        wanted = name if named else "imported" if store.has(DEFAULT_NAME) else DEFAULT_NAME
        with suppress(KeyExistsError):
            return store.add(store.free_name(wanted), secret), "added"


def _is_of(folder: Path, secret: bytes) -> bool | None:
    """Whether a damaged key was this secret. None if nothing is left to tell by."""
    key, whole = Secret(secret), encode_secret(secret)
    try:
        remains, state, ledger = (contents(folder / name) for name in (KEY_FILE, STATE_FILE, LEDGER_FILE))
    except OSError:  # what cannot be read may well be sound
        return False
    if len((lines := Lines(key, ledger)).words):  # every word is keyed
        return bool(lines.entries)
    if fingerprint := field(state, "fingerprint"):
        return fingerprint == key.fingerprint
    left = [(field(remains, name), field(whole, name)) for name in ("secret", "check")]
    halves = [(ours[:8] == its[:8] or ours[-8:] == its[-8:]) for its, ours in left if len(its) >= 8]
    return any(halves) if halves else None
