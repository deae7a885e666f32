"""Every key of a store at once, for a read that tries them all."""

from ..errors import GrowError
from .key import Key
from .keystore import KeyStore


def load_all(store: KeyStore) -> tuple[list[Key], list[GrowError]]:
    """The keys that open, and why the others do not: a damaged key must not hide the marks of the rest."""
    keys, problems = [], []
    for name in store.names():
        try:
            keys.append(store.load(name))
        except GrowError as problem:
            problems.append(problem)
    return keys, problems
