"""Small tables as people type them or save them from a spreadsheet."""

import math
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from halfway.wordspace.errors import HalfwayError
from halfway.wordspace.streams import PathLike, existing_file, open_bytes

MAX_TABLE_BYTES = 1 << 29
SAMPLE_LINES = 1000
# In order of precedence: a cell may hold any of the later ones.
SEPARATORS = (
    "\t",
    ";",
    "|||",
    "|",
    ",",
    "=>",
    "->",
    "→",
    "=",
    " - ",
    " – ",
    " — ",
    "::",
    ":",
    "  ",
)

_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?")
_SPACED_WITH_DECIMAL_COMMA = re.compile(r"[^\s,]+(?: +[^\s,]+)+ +[-+]?\d+,\d+\s*")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')


class Row(NamedTuple):
    line: int
    cells: list[str]
    separator: str


def read_rows(path: PathLike, *, separator: str | None = None) -> list[Row]:
    """The rows that are not blank, with cells unquoted and trimmed, and no empty ones at the end.

    By default the separator is the first of `SEPARATORS` that most lines have, or else spaces.
    A line that lacks a detected separator is split at tabs or spaces. Headers are rows like any other.
    """
    path = existing_file(path)
    lines = _read_lines(path)
    if hint := _EXCEL_HINT.fullmatch(lines[0]):
        separator, lines[0] = separator or hint[1], ""
    choices = [separator] if separator else _separators(lines)
    rows = []
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        used = next((choice for choice in choices if choice in line.strip(" ")), choices[-1])
        if '"' in line and used != " ":
            line = _whole_record(line, used, numbered, lines, number)
        cells = _split(line, used)
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(number, cells, used))
    if not rows:
        raise HalfwayError(f"{path} is empty. Name a file with one entry on each line.")
    return rows


def parse_number(cell: str) -> float | None:
    """A finite number with a decimal point or comma, or None."""
    cell = cell.strip().replace("−", "-")
    if _NUMBER.fullmatch(cell) and math.isfinite(value := float(cell.replace(",", "."))):
        return value
    return None


def quote(cell: str) -> str:
    """The cell as it must stand in a tab-separated file for `read_rows` to return it unchanged."""
    plain = cell == cell.strip() and not re.search(r'["\t]|\A[#\ufeff]', cell)
    return cell if plain else '"' + cell.replace('"', '""') + '"'


def _read_lines(path: Path) -> list[str]:
    with open_bytes(path) as stream:
        data = b""
        while len(data) <= MAX_TABLE_BYTES and (more := stream.read(max(1 << 20, len(data)))):
            data += more
    if len(data) > MAX_TABLE_BYTES:
        raise HalfwayError(
            f"{path} is over the limit of {MAX_TABLE_BYTES >> 20} MiB for a dictionary or test "
            "set. Check that it is not a vector file."
        )
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(path, data.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:
        raise _not_utf8(path, text.count("\n", 0, text.index("\0")) + 1)
    # Not splitlines, which also cuts at characters that real tokens hold.
    return re.split(r"\r*\n|\r", text)


def _not_utf8(path: Path, line: int) -> HalfwayError:
    return HalfwayError(
        f"{path}, line {line}: this is not UTF-8 text. Save the file with the encoding UTF-8 "
        '(in a spreadsheet, as "CSV UTF-8").'
    )


def _separators(lines: list[str]) -> list[str]:
    filled = [line for line in lines if line.strip() and not line.startswith("# ")]
    sample = filled[:: 1 + len(filled) // SAMPLE_LINES]
    bare = [re.sub(r'"[^"\t]*"', "x", line).strip(" ") for line in sample]
    bare = [
        line.replace(",", ".") if _SPACED_WITH_DECIMAL_COMMA.fullmatch(line) else line
        for line in bare
    ]
    for separator in SEPARATORS:
        if 2 * sum(separator in line for line in bare) > len(bare):
            return [separator, "\t", " "]
    return ["\t", " "]


@cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    end = re.escape(separator) + (" *" if separator.endswith(" ") else "")
    return re.compile(rf'(?: *"((?:[^"]|"")*+)" *?|(.*?))(?:{end}|\Z)', re.DOTALL)


def _split(line: str, separator: str) -> list[str]:
    """Unlike in the csv module, a quote that opens no well-formed cell is a character: `"` is a
    frequent token, and must not swallow what follows it."""
    spaced = separator.isspace() and separator != "\t"
    if spaced:
        line = line.strip(" ")
    if '"' in line:
        found = _cell_pattern(separator).findall(line)
        cells = [quoted.replace('""', '"') or _trim(plain) for quoted, plain in found]
        if any(cells[1:]) or not cells[0].isspace():
            return cells
    return [_trim(cell) for cell in line.split(separator) if cell or not spaced]


def _trim(cell: str) -> str:
    return cell.strip() or cell.strip(" \t")  # a no-break space alone is a token


def _whole_record(
    line: str, separator: str, following: Iterator[tuple[int, str]], lines: list[str], number: int
) -> str:
    """Joins the lines of a quoted note that runs over several, after the first two cells."""
    if line.count('"') % 2 == 0 or not any(
        cell.startswith('"') and len(cell) > 1 for cell in _split(line, separator)[2:]
    ):
        return line
    for count, later in enumerate(lines[number : number + 20], 1):
        if later.count('"') % 2:
            return "\n".join([line, *(next(following)[1] for _ in range(count))])
    return line
