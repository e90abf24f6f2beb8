"""Reading and writing dictionaries and similarity sets."""

import logging
import re
import statistics
from pathlib import Path

from halfway.wordspace.atomic import write_text
from halfway.wordspace.errors import HalfwayError, warn
from halfway.wordspace.headings import named_columns
from halfway.wordspace.lexicon import Lexicon
from halfway.wordspace.streams import PathLike, existing_file
from halfway.wordspace.tables import parse_number, quote, read_rows


def read_lexicon(path: PathLike, *, case: str = "auto", scored: bool = False) -> Lexicon:
    path = existing_file(path)
    rows = [row for row in read_rows(path) if len(row.cells) >= 2]
    if rows and named_columns(rows[0]):
        rows = rows[1:]
    scores = [parse_number(row.cells[2]) for row in rows] if scored else None
    return Lexicon([row.cells[:2] for row in rows], scores, name=str(path), case=case)


def write_lexicon(lexicon: Lexicon, path: PathLike) -> None:
    lines = ["\t".join(map(quote, pair)) for pair in lexicon]
    if lexicon.scores is not None:
        lines = [f"{line}\t{score!r}" for line, score in zip(lines, lexicon.scores, strict=True)]
    write_text(Path(path).expanduser(), "".join(f"{line}\n" for line in lines))
