"""Analogy questions as Google, MSR and the Vecto project write them."""

import csv
from pathlib import Path
from typing import NamedTuple

from halfway.wordspace.errors import HalfwayError
from halfway.wordspace.hypernym_files import read_lines

COLUMNS = ("word1", "word2", "word3", "target")


class Analogy(NamedTuple):
    words: tuple[str, ...]  # a, b, c, d
    category: str = ""


def read_analogies(path: Path) -> list[Analogy]:
    """Lines of `a b c d` under `: category` lines, lines of `a b c category d`, or a CSV."""
    lines = [(n, line) for n, line in enumerate(read_lines(path), 1) if line.strip(" \t,;")]
    header = next((i for i, (_, line) in enumerate(lines) if COLUMNS[0] in line.lower()), None)
    if header is not None and COLUMNS[1] in lines[header][1].lower():
        questions = _from_table(path, lines[header:])
    else:
        questions = _from_text(path, lines)
    if not questions:
        raise HalfwayError(f"{path} has no analogy questions. Give lines of four words, `a b c d`.")
    return questions


def _from_text(path: Path, lines: list[tuple[int, str]]) -> list[Analogy]:
    questions, category = [], ""
    for number, line in lines:
        fields = line.split()
        if fields[0].startswith(":"):
            category = line.strip()[1:].strip()
        elif len(fields) == 4:
            questions.append(Analogy(tuple(fields), category))
        elif len(fields) == 5 and fields[3].isupper():
            questions.append(Analogy((*fields[:3], fields[4]), fields[3]))
        elif not line.startswith(("#", "//")):
            raise HalfwayError(
                f"{path}, line {number}: {line.strip()[:60]!r} is not an analogy. Give `a b c d`, "
                f"`a b c CATEGORY d`, or a CSV with the columns {', '.join(COLUMNS)}. Join MSR's "
                "two files with `paste word_relationship.questions word_relationship.answers`."
            )
    return questions


def _from_table(path: Path, lines: list[tuple[int, str]]) -> list[Analogy]:
    (first, header), *rest = lines
    delimiter = max(",;\t ", key=lambda mark: (mark != " " and mark in header, header.count(mark)))

    def cells(line: str) -> list[str]:
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        return [cell.strip() for cell in row]

    names = [name.lower() for name in cells(header)]
    if missing := [name for name in COLUMNS if name not in names]:
        raise HalfwayError(
            f"{path}, line {first}: there is no column {missing[0]}. "
            f"Name the four words' columns {', '.join(COLUMNS)}."
        )
    questions = []
    for number, line in rest:
        if line == header:
            continue
        row = dict(zip(names, cells(line), strict=False))
        words = tuple(row.get(name, "") for name in COLUMNS)
        if not all(words) or any(cells(line)[len(names) :]):
            raise HalfwayError(
                f"{path}, line {number}: the cells don't match the header. "
                "Give each question its four words, and quote a word that holds a separator."
            )
        questions.append(Analogy(words, row.get("type") or row.get("category", "")))
    return questions
