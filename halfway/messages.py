"""How notes, warnings and errors reach the screen, the log and the metrics."""

import errno
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from halfway.wordspace.errors import HalfwayWarning

logger = logging.getLogger("halfway")

REMEDIES = {
    errno.ENOENT: "Check the path; a relative one starts at the current folder.",
    errno.ENOSPC: "Free some space (`halfway cache` shows ours), or write to another disk.",
    errno.EDQUOT: "Free some space (`halfway cache` shows ours), or write to another disk.",
    errno.EACCES: "Check its permissions, or choose another place.",
    errno.EROFS: "Choose a place that can be written to.",
    errno.EISDIR: "Name a file, not a folder.",
    errno.ENOTDIR: "A part of that path is a file; choose another.",
    errno.EEXIST: "A file is in the way of a folder of that name; choose another.",
}


def explain(error: BaseException) -> str:
    """An error as one message, with a remedy for those of the operating system."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror}. {REMEDIES.get(error.errno or 0, '')}".strip()


@contextmanager
def logging_to(handler: logging.Handler) -> Iterator[None]:
    level = logger.level
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        handler.close()


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Our warnings become lines of the log, each once, and are gathered in the list."""
    texts: list[str] = []
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if not issubclass(category, HalfwayWarning):
            show_others(message, category, *place)
        elif str(message) not in texts:
            texts.append(str(message))
            logger.warning("Warning: %s", message)

    with warnings.catch_warnings():
        warnings.simplefilter("always", HalfwayWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield texts


@contextmanager
def on_screen() -> Iterator[None]:
    """Notes and warnings go to standard error. A sweep's workers enter this for themselves."""
    if not logger.propagate:
        yield
        return
    handler = logging.StreamHandler(sys.stderr)
    handler.setLevel(logging.INFO)
    logger.propagate = False  # Hydra's own handler would print every line again
    try:
        with logging_to(handler), collected_warnings():
            yield
    finally:
        logger.propagate = True
