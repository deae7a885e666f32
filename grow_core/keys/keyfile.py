"""The text of a key file. No error raised here quotes it."""

import hashlib
import re
from functools import lru_cache
from pathlib import Path

from ..disk import plain_ascii
from ..errors import GrowError
from ..format.secret import Secret

KEY_FILE = "key.txt"
SECRET_BYTES = 32
_VERSION = "1"


def encode_secret(secret: bytes) -> bytes:
    return f"grow-key {_VERSION}\nsecret {secret.hex()}\ncheck {checksum(secret)}\n".encode()


def decode_secret(data: bytes) -> bytes:
    """The secret in a key file or a backup. The error's text says what the file is instead."""
    version = field(data, "grow-key")
    if not version.isdigit():
        raise GrowError("it is empty, damaged or not a GROW key")
    if version != _VERSION:
        raise GrowError("it is damaged, or comes from a newer GROW and needs an update of this one")
    digits = field(data, "secret")
    secret = bytes.fromhex(digits) if re.fullmatch("[0-9a-f]{64}", digits) else None
    if secret is None or field(data, "check") != checksum(secret):
        raise GrowError("it is damaged (its checksum does not match)")
    return secret


def secret_in(folder: Path) -> Secret | None:
    """None if the folder has no key that opens."""
    try:
        return _secret_of((folder / KEY_FILE).read_bytes())
    except (OSError, GrowError):
        return None


@lru_cache(maxsize=32)
def _secret_of(data: bytes) -> Secret:
    return Secret(decode_secret(data))


def field(data: bytes, name: str) -> str:
    """The value on the first line that reads `name value`, or "" if there is none."""
    match = re.search(rf"^ *{name} +(\S+) *$", plain_ascii(data).decode(), re.MULTILINE)
    return match[1] if match else ""


def checksum(secret: bytes) -> str:
    return hashlib.sha256(b"GROW/key-file/1/" + secret).hexdigest()[:16]
