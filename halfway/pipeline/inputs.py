"""What a run records about its input files, and how it finds them again."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from halfway.wordspace.errors import HalfwayError, warn
from halfway.wordspace.fingerprint import fingerprint
from halfway.wordspace.formats.arrays import find_word_list
from halfway.wordspace.formats.detection import array_format
from halfway.wordspace.space import Space
from halfway.wordspace.streams import existing_file
from halfway.wordspace.vector_files import read_space

SAMPLE_FOLDER = Path(__file__).parents[1] / "wordspace" / "sample"


class Inputs:
    """Records of files by their config key, such as `data.source`, as alignment.json keeps them."""

    def __init__(
        self, records: Mapping[str, Any] | None = None, folder: Path | None = None
    ) -> None:
        self.records: dict[str, dict[str, Any]] = dict(records or {})
        self.folder = folder or Path.cwd()

    def add(self, key: str, path: object, **options: Any) -> Path:
        try:
            found = existing_file(str(path))
        except HalfwayError as error:
            raise HalfwayError(f"{key}: {error}") from None
        self.records[key] = {
            "path": os.path.abspath(found),  # noqa: PTH100 (a link keeps its name)
            "fingerprint": fingerprint(found),
            "options": options,
        }
        return found

    def add_space(
        self, key: str, side: str, path: object, max_vocab: int | None, words: object = None
    ) -> None:
        found = self.add(key, path, max_vocab=max_vocab)
        self.records[key]["side"] = side
        if words := words or (array_format(found) and find_word_list(found)):
            self.add(f"{key}_words", words)

    def stored_in(self, folder: Path) -> dict[str, Any]:
        """The records, each with its path from `folder`, in case the two move together."""
        return {
            key: record | {"relative": os.path.relpath(record["path"], folder)}
            for key, record in self.records.items()
        }

    def paths(self) -> list[Path]:
        return [Path(record["path"]) for record in self.records.values()]

    def key_of(self, side: str) -> str | None:
        return next((k for k, record in self.records.items() if record.get("side") == side), None)

    def find(self, key: str) -> Path | None:
        """The file with the recorded content: where it was, or in a place that it may move to."""
        wanted = self.records[key]["fingerprint"]
        return next((path for path in self._places(key) if fingerprint(path) == wanted), None)

    def locate(self, key: str, remedy: str) -> Path:
        if found := self.find(key):
            self.records[key]["path"] = os.path.abspath(found)  # noqa: PTH100
            return found
        if changed := next(iter(self._places(key)), None):
            raise HalfwayError(
                f"{changed} has changed since it was the run's {key}. Put the old file back, or "
                f"train again. To use it all the same, {remedy}."
            )
        raise HalfwayError(
            f"The run's {key}, {self.records[key]['path']}, is no longer there. "
            f"If it has moved, {remedy}."
        )

    def replace_space(self, side: str, path: object, words: object = None) -> None:
        """Take a file that the user names for one side."""
        key = self.key_of(side) or f"data.{side}"
        old = self.records.get(key)
        old_words = self.records.pop(f"{key}_words", None)
        self.add_space(key, side, path, old["options"]["max_vocab"] if old else None, words)
        if old and old["fingerprint"] != self.records[key]["fingerprint"]:
            warn(
                f"{path} differs from the file that the run was fitted on, {old['path']}. "
                "The results hold only if its vectors are from the same model."
            )
        elif old_words:
            self.records.setdefault(f"{key}_words", old_words)

    def locate_space(self, side: str) -> tuple[str, Path, Path | None]:
        """Its key, its vectors and their word list."""
        key = self.key_of(side)
        if key is None:
            raise HalfwayError(
                f"The {side} side was fitted on vectors in memory. To use it, {_remedy(side)}."
            )
        path = self.locate(key, _remedy(side))
        words = None
        if f"{key}_words" in self.records:
            words = self.locate(f"{key}_words", "put it beside its matrix and name that")
        return key, path, words

    def read_space(self, side: str) -> Space:
        key, path, words = self.locate_space(side)
        return read_space(path, max_vocab=self.records[key]["options"]["max_vocab"], words=words)

    def _places(self, key: str) -> list[Path]:
        record = self.records[key]
        path = Path(record["path"])
        folders = (self.folder, self.folder.absolute().parent, Path.cwd())
        places = [path, self.folder / record.get("relative", path)]
        places += [folder / path.name for folder in folders]
        # Where another input has been found, this one may be too.
        places += [Path(other["path"]).with_name(path.name) for other in self.records.values()]
        if path.parts[-3:-1] == SAMPLE_FOLDER.parts[-2:]:
            places.append(SAMPLE_FOLDER / path.name)
        return [place for place in places if place.is_file()]


def _remedy(side: str) -> str:
    setting = f"data.{side}" if side in ("source", "target") else f"+data.vectors.{side}"
    return (
        f"name the file: {setting}=FILE for evaluate, --vectors {side}=FILE for other commands, "
        f"vectors={{'{side}': FILE}} in Python"
    )
