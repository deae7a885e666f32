"""Entries for tests of the record that need no picture."""

from grow_core.keys.restore import restore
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


def imported(store, data):
    """The one key that a backup brings, with no problem."""
    restored = restore(store, [("backup.txt", data)])
    assert restored.problems == []
    (key,) = restored.keys
    return key
