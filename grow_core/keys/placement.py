"""Where an imported secret belongs: with its twin, in its own damaged folder, or under a free name."""

from contextlib import suppress
from pathlib import Path

from ..errors import GrowError
from .backup_state import STATE_FILE
from .key import Key
from .keyfile import KEY_FILE, encode_secret, field
from .keyring import load_all
from .keystore import DEFAULT_NAME, KeyExistsError, KeyStore, is_key_name


def place(store: KeyStore, name: str, secret: bytes) -> tuple[Key, bool, bool]:
    """The key, whether it is new, and whether it was repaired. `name` may be none."""
    named = is_key_name(name)
    while True:  # again after a clash, which may be a parallel import
        sound, _ = load_all(store)
        twins = [key for key in sound if key.same_secret(Key(name, secret))]
        damaged = sorted(set(store.names()) - {key.name for key in sound})
        signs = {each: _is_of(store.folder(each), secret) for each in damaged}
        guessed = [] if twins else [name] if named else damaged if len(damaged) == 1 else []
        proven = [each for each in damaged if signs[each]]
        if broken := proven or [each for each in guessed if signs.get(each, False) is None]:
            return store.repair(broken[0], secret), False, True
        if twins:
            return min(twins, key=lambda key: key.name != name), False, False
        wanted = name if named else "imported" if store.has(DEFAULT_NAME) else DEFAULT_NAME
        with suppress(KeyExistsError):
            return store.add(store.free_name(wanted), secret), True, False


def _is_of(folder: Path, secret: bytes) -> bool | None:
    """Whether a damaged key was this secret. None if nothing is left to tell by."""
    key, whole = Key(folder.name, secret, folder), encode_secret(secret)
    try:
        remains, state = (_read(folder / name) for name in (KEY_FILE, STATE_FILE))
        if len(key.ledger.words()):  # every word is keyed
            return bool(key.ledger.dump())
    except (OSError, GrowError):  # what cannot be read may well be sound
        return False
    if fingerprint := field(state, "fingerprint"):
        return fingerprint == key.fingerprint
    left = [(field(remains, name), field(whole, name)) for name in ("secret", "check")]
    halves = [(ours[:8] == its[:8] or ours[-8:] == its[-8:]) for its, ours in left if len(its) >= 8]
    return any(halves) if halves else None


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
