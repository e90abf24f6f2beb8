"""Vectors as text, a word and its numbers on each line: word2vec, fastText and GloVe."""

import io
import os
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import IO

import numpy as np

from halfway.wordspace.cores import allowed_cores, map_in_threads
from halfway.wordspace.errors import HalfwayError
from halfway.wordspace.formats.contents import (
    MAX_LINE_BYTES,
    Contents,
    and_more,
    check_size,
    decode,
    encode,
    no_vectors,
    shown,
)
from halfway.wordspace.progress import progress

CHUNK_BYTES = 1 << 22
SAMPLE_LINES = 50
NUMBER = re.compile(rb"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)


@dataclass(frozen=True)
class _Rows:
    tokens: list[bytes]
    vectors: np.ndarray
    lines: Sequence[int]


def read_text(
    path: Path,
    stream: IO[bytes],
    sample: bytes,
    header: tuple[int, int] | None,
    max_vocab: int | None,
) -> Contents:
    """`stream` is past the header, and `sample` is how it goes on."""
    claimed = header[0] if header else None
    dimension = _dimension(path, sample, header)
    reader = _LineReader(path, stream, first=2 if header else 1, limit=max_vocab)
    # Growing a bytearray remaps its pages and copies nothing, and trusts no header with memory.
    words: list[str] = []
    values, lines = bytearray(), []
    total = min(filter(None, (claimed, max_vocab)), default=None)
    _polars()
    with progress(None, f"Reading {path.name}", total=total, unit=" words") as bar:
        for rows in map_in_threads(partial(_parse, path, dimension), reader):
            words += map(decode, rows.tokens)
            values += rows.vectors.data
            lines.append(np.asarray(rows.lines))
            bar.update(len(rows.tokens))
    contents = Contents(words, np.frombuffer(values, np.float32).reshape(-1, dimension))
    line_of = np.concatenate(lines)
    if reader.cut:
        contents.note_cut(claimed)
    elif claimed is not None:
        if claimed > len(words) and reader.ends_inside_line:
            raise HalfwayError(
                f"{path}, line {line_of[-1]}: the file ends inside a row, after {len(words):,} of "
                f"{claimed:,}. It is cut short: download or copy it again."
            )
        contents.check_header(claimed)
    if suspects := [row for row, word in enumerate(words) if " " in word and ends_in_number(word)]:
        contents.warnings.append(
            f"has a token with spaces that ends in a number, {shown(words[suspects[0]])}, line "
            f"{line_of[suspects[0]]}{and_more(suspects)}. Check that the row does not have a "
            f"number too many: the others have {dimension}."
        )
    contents.check_rows(path, lambda row: f"line {line_of[row]}")
    return contents


def write_text(file: IO[bytes], blocks: Iterable[tuple[Sequence[str], np.ndarray]]) -> None:
    """Each number in the fewest digits that read back as the same float32."""
    _polars()
    for text in map_in_threads(_format, blocks):
        file.write(text)


def ends_in_number(word: str) -> bool:
    return bool(count_numbers(encode(word)))


def count_numbers(line: bytes) -> int:
    """How many numbers end the line, leaving one field for the token."""
    fields = line.split()[0 if line[:1].isspace() else 1 :]
    return sum(1 for _ in takewhile(NUMBER.fullmatch, reversed(fields)))


def _polars() -> ModuleType:
    # It sizes its thread pool once, and knows nothing of Slurm or of a sweep's other jobs.
    if "POLARS_MAX_THREADS" not in os.environ:
        os.environ["POLARS_MAX_THREADS"] = str(allowed_cores())
    import polars

    return polars


def _dimension(path: Path, sample: bytes, header: tuple[int, int] | None) -> int:
    lines = [line for line in sample.split(b"\n", 4 * SAMPLE_LINES) if line.strip()]
    if not lines:
        raise no_vectors(path)
    lines = lines[: min(SAMPLE_LINES, max(1, len(lines) - 1))]  # the last may be a part
    usual = statistics.mode(map(count_numbers, lines))
    if usual == 0:
        raise HalfwayError(
            f"{path}, line {2 if header else 1}: expected a word and its numbers, found "
            f"{shown(lines[0])}. Name a vector file, with spaces or tabs between numbers that "
            "have decimal points, not commas."
        )
    if header and usual != header[1] and all(count_numbers(line) != header[1] for line in lines):
        raise HalfwayError(
            f"{path}, line 2: the row has {usual} numbers, but the header says {header[1]} "
            "dimensions. Correct the header, or download the file again if it is cut short."
        )
    dimension = header[1] if header else usual
    check_size(path, 0, dimension)
    return dimension


@dataclass
class _LineReader:
    """Yields (line numbers, lines) in chunks, with no blank lines, up to `limit` lines."""

    path: Path
    stream: IO[bytes]
    first: int
    limit: int | None
    cut: bool = False
    ends_inside_line: bool = False

    def __iter__(self) -> Iterator[tuple[Sequence[int], list[bytes]]]:
        number, wanted = self.first, self.limit
        while chunk := self.stream.read(CHUNK_BYTES):
            lines = io.BytesIO(chunk).readlines()
            if not chunk.endswith(b"\n"):
                lines[-1] += self.stream.readline(MAX_LINE_BYTES + 1)
            if len(lines[-1]) > MAX_LINE_BYTES:
                raise HalfwayError(
                    f"{self.path}, line {number + len(lines) - 1}: longer than the limit of "
                    f"{MAX_LINE_BYTES >> 20} MiB. Name a vector file with one word on each line."
                )
            self.ends_inside_line = not lines[-1].endswith(b"\n") and not lines[-1].isspace()
            numbers = [i for i, line in enumerate(lines, number) if not line.isspace()]
            rows = [lines[i - number] for i in numbers[:wanted]]
            number += len(lines)
            if rows:
                yield numbers[:wanted], rows
            if wanted is not None and (wanted := wanted - len(numbers)) < 0:
                self.cut = True
                return


def _parse(path: Path, dimension: int, chunk: tuple[Sequence[int], list[bytes]]) -> _Rows:
    numbers, lines = chunk
    separator = b"\t" if lines[0].count(b"\t") >= dimension else b" "
    parts = [line.partition(separator) for line in lines]
    tokens = [token for token, _, _ in parts]
    vectors = _parse_numbers([rest.rstrip() for _, _, rest in parts], separator, dimension)
    if vectors is None:
        # Tokens with spaces, uneven spacing, or a fault to find.
        fields = [
            _split(path, number, line, dimension) for number, line in zip(*chunk, strict=True)
        ]
        tokens = [token for token, _ in fields]
        vectors = _parse_numbers([b" ".join(row) for _, row in fields], b" ", dimension)
        if vectors is None:
            number, line = next(
                (n, line) for n, line in zip(*chunk, strict=True) if count_numbers(line) < dimension
            )
            raise _bad_row(path, number, line, dimension)
    return _Rows(tokens, vectors, numbers)


def _parse_numbers(rows: list[bytes], separator: bytes, dimension: int) -> np.ndarray | None:
    """None unless every row is exactly `dimension` numbers."""
    polars = _polars()
    try:
        table = polars.read_csv(
            b"\n".join(rows),
            has_header=False,
            separator=separator.decode(),
            quote_char=None,
            schema={f"column_{i + 1}": polars.Float32 for i in range(dimension)},
        )
    except polars.exceptions.PolarsError:
        return None
    if len(table) != len(rows) or any(table.null_count().row(0)):
        return None
    return table.to_numpy(order="c")


def _split(path: Path, number: int, line: bytes, dimension: int) -> tuple[bytes, list[bytes]]:
    fields = line.rsplit(None, dimension)
    if len(fields) > dimension:
        return fields[0].lstrip(b" \t"), fields[1:]
    if len(fields) == dimension and line[:1].isspace():  # the token is white space
        return line[: len(line) - len(line.lstrip()) - 1], fields
    raise _bad_row(path, number, line, dimension)


def _bad_row(path: Path, number: int, line: bytes, dimension: int) -> HalfwayError:
    fields = line.split()
    if len(fields) > dimension:
        value = next(field for field in fields[-dimension:] if not NUMBER.fullmatch(field))
        cause = f"{shown(value)} is not a number, and each row needs {dimension}"
    else:
        cause = (
            f"the row of {shown(fields[0])} is short, with {len(fields) - 1} of {dimension} numbers"
        )
    if line.endswith(b"\n"):
        return HalfwayError(f"{path}, line {number}: {cause}. Correct or remove that line.")
    return HalfwayError(
        f"{path}, line {number}: the file ends inside a row ({cause}). "
        "It is cut short: download or copy it again."
    )


def _format(block: tuple[Sequence[str], np.ndarray]) -> bytes:
    words, vectors = block
    numbers = io.BytesIO()
    _polars().from_numpy(vectors, orient="row").write_csv(
        numbers, include_header=False, separator=" "
    )
    numbers.seek(0)
    return b"".join(part for word in words for part in (encode(word), b" ", numbers.readline()))
