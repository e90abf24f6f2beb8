"""Writes that leave the old file or the new one, never a part."""

import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

_batch: ContextVar[ExitStack | None] = ContextVar("batch", default=None)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which takes the place of `path` if the block succeeds."""
    with ExitStack() as stack:
        partial = stack.enter_context(_replacing(path))
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        if batch := _batch.get():
            batch.push(stack.pop_all())


@contextmanager
def all_or_none() -> Iterator[None]:
    """The atomic writes of this block take their places together, once all are whole."""
    with ExitStack() as batch:
        token = _batch.set(batch)
        try:
            yield
        finally:
            _batch.reset(token)


def write_text(path: Path, text: str) -> None:
    # Tokens that were cut inside a UTF-8 character keep their bytes.
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)  # the name that the user knows
        raise
    finally:
        partial.unlink(missing_ok=True)
