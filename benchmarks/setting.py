"""What every part of the benchmark works with: the input files, a scratch folder and Halfway."""

import argparse
import itertools
import json
import shutil
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from measure import Measurement, run


class Setting:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments = arguments
        self.folder = folder
        self.disagreements: list[str] = []

    @cached_property
    def vectors(self) -> list[Path]:
        """Copies, cut to --words. Writing them leaves them in the page cache for every tool."""
        return self.first_words(self.arguments.words)

    def first_words(self, count: int | None) -> list[Path]:
        copies = []
        for side, language in zip(("source", "target"), self.languages, strict=True):
            copies.append(self.folder / f"{side}.{count or 'all'}.vec")
            original = existing(self.arguments.vectors / f"{language}.vec")
            with original.open("rb") as lines, copies[-1].open("wb") as copy:
                words, dimension = map(int, lines.readline().split())
                words = min(words, count or words)
                copy.write(b"%d %d\n" % (words, dimension))
                copy.writelines(itertools.islice(lines, words))
        return copies

    @property
    def languages(self) -> list[str]:
        return self.arguments.pair.split("-")

    def dictionary(self, split: str) -> Path:
        return existing(self.arguments.dictionaries / f"{self.arguments.pair}.{split}.txt")

    def empty_cache(self) -> None:
        shutil.rmtree(self.folder / "cache", ignore_errors=True)

    def halfway(self, *words: object) -> Measurement:
        return self.python("-m", "halfway", *words)

    def python(self, *words: object) -> Measurement:
        return run(sys.executable, *words, environment={"HALFWAY_CACHE": self.folder / "cache"})

    def job(
        self, command: str, name: str, *overrides: str, **files: Path
    ) -> tuple[Measurement, dict[str, Any]]:
        """`halfway train` or `evaluate` on whole files, into the folder `name`, and its metrics."""
        output = self.folder / name
        named = [f"data.{key}='{path}'" for key, path in files.items()]
        fixed = ["data.max_vocab=null", "data.case=exact", f"output='{output}'"]
        measured = self.halfway(command, *named, *fixed, *overrides)
        return measured, json.loads((output / "metrics.json").read_text("utf-8"))

    def compare(self, what: str, ours: float, theirs: float, tolerance: float) -> None:
        if not abs(ours - theirs) <= tolerance:
            self.disagreements.append(f"{what}: {ours:g} against {theirs:g}")


def existing(path: Path) -> Path:
    if not path.is_file():
        sys.exit(f"There is no file {path}.")
    return path


def shape(path: Path) -> tuple[int, int]:
    with path.open("rb") as file:
        words, dimension = map(int, file.readline().split())
    return words, dimension


def precision(metrics: dict[str, Any], scoring: str) -> float:
    return metrics["final"][f"translation/{scoring}/p@1"]


def cost(measured: Measurement) -> str:
    return f"{measured.seconds:,.1f} s, {measured.peak}"
