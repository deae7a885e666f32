"""Entries for tests of the record that need no picture."""

from io import BytesIO

from grow_core.keys import restore, write_backup
from grow_core.record.entry import Recorded


def entry(number, **changes):
    fields = {
        "id": f"{number:016x}",
        "word": 2**64 - 1,
        "time": "2027-01-02T08:30:00Z",
        "width": 512,
        "height": 384,
        "octave": 0,
        "shift_x": 3,
        "shift_y": 60,
        "pixels_sha256": f"{number:064x}",
        "sketch": bytes(12),
        "thumbnail": b"RIFF%d" % number,
    }
    return Recorded(**fields | changes)


def export_key(store, name, secret=True):
    write_backup(store, name, file := BytesIO(), secret, history=True)
    return file.getvalue()


def export_history(store, name):
    return export_key(store, name, secret=False)


def imported(store, data):
    """The one key that a backup brings, with no problem."""
    restored = restore(store, [("backup.txt", data)])
    assert restored.problems == []
    (key,) = restored.keys
    return key
