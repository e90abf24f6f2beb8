"""What Python callers pass, as spaces and lexicons that have had the same checks as files."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from halfway.pipeline.inputs import Inputs
from halfway.wordspace.errors import HalfwayError, warn
from halfway.wordspace.formats.contents import Contents
from halfway.wordspace.lexicon import Lexicon
from halfway.wordspace.lexicon_files import read_lexicon
from halfway.wordspace.space import Space

Pairs = str | os.PathLike[str] | Lexicon | Iterable[tuple[str, str]]


def as_space(given: Any, side: str, max_vocab: int | None, inputs: Inputs) -> Space:
    if isinstance(given, str | os.PathLike):
        inputs.add_space(f"data.{side}", side, os.fspath(given), max_vocab)
        return inputs.read_space(side)
    if not isinstance(given, Space):
        if not hasattr(given, "shape") or len(given.shape) != 2:
            raise HalfwayError(
                f"The {side} is no matrix. Give a path, Space(name, words, vectors), or an array "
                "of shape (words, dimensions)."
            )
        given = Space(side, [str(row) for row in range(len(given))], given, numbered=True)
    vectors = given.vectors.cpu().numpy()
    repeats = len(given.vocabulary.index) < len(given)
    # Duplicates are dropped in place, and the caller's matrix must stay as it is.
    contents = Contents(list(given.words), vectors.copy() if repeats else vectors)
    contents.check_rows(Path(given.name), lambda row: f"row {row} (from 0)")
    for warning in contents.warnings:
        warn(f"{given.name} {warning}")
    return Space(given.name, contents.words, contents.vectors) if repeats else given


def as_lexicon(given: Pairs, case: str, inputs: Inputs | None = None, key: str = "") -> Lexicon:
    if isinstance(given, Lexicon):
        return given
    if isinstance(given, str | os.PathLike):
        if inputs is not None:
            inputs.add(key, os.fspath(given), case=case)
        return read_lexicon(os.fspath(given), case=case)
    pairs = list(given.items() if isinstance(given, dict) else given)
    if odd := [pair for pair in pairs if isinstance(pair, str) or len(pair) != 2]:
        raise HalfwayError(f"{odd[0]!r} is not a pair. Give (source word, target word) pairs.")
    # Rows of a bare matrix go by their numbers.
    return Lexicon([(str(source), str(target)) for source, target in pairs], case=case)
