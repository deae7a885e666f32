"""Lists of people who each get a copy that is marked with their own name, and their names in paths."""

import csv
import hashlib
import io
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from ..disk import is_reserved
from ..errors import GrowError
from ..format.payload import normalise

MAX_RECIPIENTS = 1000
_LONGEST_LABEL = 48  # characters, of up to four bytes
_PERSON = r"(?:name|recipient|client|customer|buyer|patron|nom|nombre|nome|naam|kunde|empfänger|名前|姓名)s?"
_NAME = re.compile(rf"(?:(?:full|first|last|user|{_PERSON})(?:'s)?[ _-]?)?{_PERSON}:?", re.IGNORECASE)
_HEADING = re.compile(rf"{_NAME.pattern}|(?:e-?mail(?:[ _]address)?|company):?", re.IGNORECASE)

type _Rows = list[list[str]]


def read_recipients(path: Path | str, column: str | None = None) -> list[str]:
    """From a list with one a line, or a spreadsheet's CSV. `column` is a heading, or a number from 1."""
    try:
        return recipients_in(Path(path).read_text("utf-8-sig"), column)
    except UnicodeDecodeError:
        raise GrowError(f"{path} is not UTF-8 text. Save it as “CSV UTF-8”.") from None
    except OSError as error:
        raise GrowError(f"Cannot open {path}: {error.strerror}.") from error


def recipients_in(text: str, column: str | None = None) -> list[str]:
    rows = _rows(text, column)
    width = max((len(list(filter(None, row))) for row in rows), default=0)
    chosen = column and not column.isdecimal() and column.casefold()
    headings = [
        row for row in rows if any(_HEADING.fullmatch(cell) or cell.casefold() == chosen for cell in row)
    ]
    header = next((row for row in headings if width == 1 or sum(map(bool, row)) > 1), [])
    above = rows[: rows.index(header)] if header else []  # titles, if a table follows
    if above and (width == 1 or any(sum(map(bool, row)) > 1 for row in above)):
        raise GrowError(
            f"“{' '.join(header).strip()}” looks like a heading. Delete it, and any title above it."
        )
    rows = [row for row in rows[len(above) :] if row != header]
    index = _column(header, rows, column) if rows else 0
    if unnamed := next((row for row in rows if not "".join(row[index : index + 1])), None):
        raise GrowError(
            f"The row “{' '.join(unnamed).strip()}” has no recipient. Add one, or delete the row."
        )
    return [row[index] for row in rows]


def _rows(text: str, column: str | None) -> _Rows:
    """Those that hold anything."""
    if re.search(r"[\0-\x08\x0e-\x1f]", text):
        raise GrowError("The list of recipients is not plain text. Save it as “CSV UTF-8”.")
    text = re.sub(r"(?m)^```.*", "", text)  # as a chat gives a table
    declared = re.match(r'\s*"?sep=(.)[^\r\n]*', text, re.IGNORECASE)
    text = text[declared.end() :] if declared else text
    # "Lee, Bob" is one name, as people type it. Spreadsheets put no space there, and names hold no address.
    bare = re.sub(r'"[^"]*"', "x", text)
    gap = "" if column or "\t" in bare or re.search(r"[,;].*\w@\w|\w@\w.*[,;]", bare) else "(?! )"
    counts = {each: len(re.findall(each + gap, bare)) for each in "\t;,"}
    delimiter = declared[1] if declared else max(counts, key=counts.__getitem__)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    if text.count('"') % 2:
        raise GrowError("A quotation mark in the list of recipients is never closed. Close it, or delete it.")
    try:
        rows = [[cell.strip().replace("\n", " ") for cell in row] for row in reader]
    except csv.Error as error:
        raise GrowError(
            f"Line {reader.line_num} of the list of recipients cannot be read: {error}."
        ) from None
    return [row for row in rows if any(row)]


def _column(header: list[str], rows: _Rows, column: str | None) -> int:
    """Never a guess between columns, since one may hold addresses."""
    filled = sorted({index for row in rows for index, cell in enumerate(row) if cell})
    if column is not None:
        found = [index for index, cell in enumerate(header) if cell.casefold() == column.casefold()]
        found = found or [index for index in filled if str(index + 1) == column]
    else:
        found = [index for index, cell in enumerate(header) if _NAME.fullmatch(cell)] or filled
    if len(found) != 1:
        choices = ", ".join(f"{index} “{cell}”" for index, cell in enumerate(header or rows[0], 1) if cell)
        raise GrowError(
            f"Which column names the recipients: {choices}? Give only that one, or choose it at the command "
            "line with --column. If each line is one name, put it in quotes."
        )
    return found[0]


def labels_of(recipients: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """Each recipient once, with a label for files and folders that no other has, in this run or another.

    A label that does not spell its name exactly gains a hash. So does one that differs only in letter
    case from another, or from one that is `taken`, since Windows and macOS would give them one folder.
    """
    names = [name for name in dict.fromkeys(map(normalise, recipients)) if name]
    if len(names) > MAX_RECIPIENTS:
        raise GrowError(
            f"There are {len(names):,} recipients, and the limit is {MAX_RECIPIENTS:,} at a time."
        )
    labels, spellings = {}, {each.casefold(): unicodedata.normalize("NFC", each) for each in taken}
    for name in names:
        label = "_".join(_words(name, "@.-"))[:_LONGEST_LABEL].strip("._")
        exact = label.replace("_", " ") == name and not is_reserved(label.split(".")[0])
        if not exact or spellings.setdefault(label.casefold(), label) != label:
            label = f"{label.replace('.', '_')}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        labels[name] = label
    return labels


def mentions(path: Path, names: Iterable[str]) -> bool:
    """A quick test, which may say yes where `without_name` finds none."""
    text = _squeezed(str(path))
    return any(start in text for name in names if (start := _squeezed(name)[: _LONGEST_LABEL // 2]))


def without_name(text: str, name: str) -> str:
    """A file's or a folder's name, without a recipient's name or label however it is spelled."""
    text = unicodedata.normalize("NFC", text)
    forms = (r"[\W_]*".join(map(re.escape, _words(each))) for each in (name, labels_of([name]).get(name, "")))
    either = "|".join(sorted(filter(None, forms), key=len, reverse=True)) or "(?!)"
    rest = re.sub(rf"(?i)[ _-]*(?<![^\W_])(?:{either})(?![^\W\d_])", "", text)
    return text if rest == text else rest.lstrip(" _-@")


@lru_cache(1 << 16)
def _squeezed(text: str) -> str:
    return "".join(_words(unicodedata.normalize("NFC", text))).casefold()


def _words(name: str, also: str = "") -> list[str]:
    """Of letters, digits and marks, which spell the vowels of Hindi or Thai."""
    return "".join(
        each if each in also or unicodedata.category(each)[0] in "LMN" else " " for each in name
    ).split()
