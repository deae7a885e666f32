"""Finding and forgetting what a key has marked."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from ..disk import counted
from ..errors import GrowError
from ..format.payload import normalise, to_word, travels_whole
from .backup import note_facts
from .key import Key


@dataclass(frozen=True)
class Query:
    """An entry must fit every part that is given. Texts match anywhere, in any letter case."""

    text: str = ""  # in the name or the message
    name: str = ""
    message: str = ""
    recipient: str = ""
    since: str = ""  # a year, month or day in UTC, or an ISO 8601 time
    until: str = ""  # likewise, and included


def search(key: Key, query: Query) -> list[str]:
    """The ids of the entries that fit, newest first. `key.record.with_ids` gives a page of them."""
    text, name, message, recipient = map(_folded, (query.text, query.name, query.message, query.recipient))
    since, until = _moment(query.since), _moment(query.until)
    known = key.ledger.entries() if text or message or recipient else {}
    messages: dict[int | None, str] = {word: _folded(entry.text) for word, entry in known.items()}
    recipients: dict[int | None, str] = {word: messages[word] for word in known if known[word].recipient}

    def accepts(time: str, word: int | None, names: str) -> bool:
        names, said = _folded(names) if text or name else "", messages.get(word, "")
        return (
            since <= time
            and time[: len(until)] <= until
            and name in names
            and message in said
            and recipient in recipients.get(word, "")
            and (text in names or text in said)
        )

    return key.record.search(accepts)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


def _moment(typed: str) -> str:
    """As the record holds a time, or the start of that."""
    typed = typed.strip()
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"(\d{4}(-\d\d){0,2})?", typed, re.ASCII):
            datetime.fromisoformat(typed + "2000-01-01"[len(typed) :])
            return typed
        if "T" in typed:
            time = datetime.fromisoformat(typed)
            return f"{time.astimezone(UTC) if time.tzinfo else time:%Y-%m-%dT%H:%M:%SZ}"
    raise GrowError("Write a date as 2027-01-31, or as a month (2027-01) or a year.")


@dataclass(frozen=True)
class Forgetting:
    """What `forget` would remove."""

    word: int
    ids: list[str]
    warning: str  # to show first


def plan_forgetting(key: Key, text: str) -> Forgetting:
    """Changes nothing."""
    text = normalise(text)
    word = to_word(key, text)
    ids = key.record.search(lambda _, each, __: each == word)
    if not (ids or key.ledger.find(word)):
        near = (each.text for each in key.ledger.entries().values() if _folded(text) in _folded(each.text))
        hint = next((f" Did you mean “{key.without_secrets(each)}”?" for each in near), "")
        raise GrowError(f"The key '{key.name}' knows no such message or recipient. Type it exactly.{hint}")
    loss = (
        "A clear copy will still show this text, which the picture itself holds, but a worn one may not."
        if travels_whole(text)
        else "Copies will show a code in place of this text, and a worn one may not read at all."
    )
    warning = (
        f"This removes “{key.without_secrets(text)}” from the ledger, and {counted(len(ids), 'picture')} "
        f"from the record, with any time stamps. {loss} Their pictures can no longer be named. "
        "Backups that you made earlier still hold it all, and importing one brings it back."
    )
    return Forgetting(word, ids, warning)


def forget(key: Key, plan: Forgetting) -> None:
    """The record goes first, so that an interrupted call can be repeated."""
    key.record.delete(plan.ids)
    key.ledger.rewrite(lambda data: re.sub(rb"(?m)^ *%016x.*\n*" % plan.word, b"", data))
    note_facts(key)
