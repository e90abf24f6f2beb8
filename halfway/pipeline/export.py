"""Writing mapped vectors without losing anything that was there."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from halfway.pipeline.inputs import Inputs
from halfway.wordspace.atomic import all_or_none
from halfway.wordspace.errors import HalfwayError, require_choice
from halfway.wordspace.space import Space
from halfway.wordspace.vector_files import write_space

SUFFIXES = {"text": ".vec", "binary": ".bin", "safetensors": ".safetensors"}


def export_spaces(
    sides: Sequence[str],
    mapped: Callable[[str], Space],
    folder: Path,
    format: str,
    inputs: Inputs,
    overwrite: bool,
) -> list[Path]:
    require_choice("format", format, SUFFIXES)
    paths = {side: folder.expanduser() / f"{side}{SUFFIXES[format]}" for side in sides}
    for side, path in paths.items():
        if path.parent != folder.expanduser():
            raise HalfwayError(f"The side {side!r} can't name a file. Write it with write_space.")
        refuse_to_replace(path, inputs.paths(), overwrite)
    spaces = {side: mapped(side) for side in sides}
    for path in paths.values():  # again, since reading may have found an input that had moved
        refuse_to_replace(path, inputs.paths(), overwrite)
    with all_or_none():  # an old side is useless beside a new one
        for side, path in paths.items():
            write_space(spaces[side], path, format)
    return list(paths.values())


def refuse_to_replace(path: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    if not path.exists():
        return
    if any(other.exists() and path.samefile(other) for other in inputs):
        raise HalfwayError(f"{path} is an input, so it is never replaced. Write somewhere else.")
    if not overwrite:
        raise HalfwayError(f"{path} exists. Write somewhere else, or replace it with --overwrite.")
