"""The tasks beside translation, from the `eval` block to the keys of metrics.json."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from halfway.evaluation import analogy, hypernyms, shift, similarity
from halfway.retrieval.retriever import Retriever
from halfway.wordspace import hypernym_files
from halfway.wordspace.analogy_files import read_analogies
from halfway.wordspace.errors import HalfwayError, require_choice, require_number, warn
from halfway.wordspace.lexicon_files import read_lexicon
from halfway.wordspace.space import Space

SIDES = ("source", "target")
LOW_COVERAGE = 50
HYPERNYM_FILES = ("train", "train_gold", "test", "test_gold", "vocabulary")
TARGET_COUNTS = (0, 500, 1000, 2000)

log = logging.getLogger("halfway")


@dataclass
class Task:
    """A test set that has been read and looked up. `name` starts each of its keys."""

    name: str
    paths: list[Path]

    def score(
        self, source: Space, target: Space, retriever: Retriever, folder: Path, stage: str
    ) -> dict[str, float]:
        """The spaces are mapped. Files for this stage go into `folder`."""
        figures = self._figures(_by_side(source, target), retriever, folder, stage)
        return {f"{self.name}/{key}": value for key, value in figures.items()}

    def _figures(
        self, spaces: dict[str, Space], retriever: Retriever, folder: Path, stage: str
    ) -> dict[str, float]:
        raise NotImplementedError


@dataclass
class SimilarityTask(Task):
    test: similarity.SimilarityTest
    unknown: float | None

    def _figures(self, spaces: dict[str, Space], *_: Any, **__: Any) -> dict[str, float]:
        return similarity.score_similarity(self.test, spaces, self.unknown)


@dataclass
class AnalogyTask(Task):
    test: analogy.AnalogyTest

    def _figures(self, spaces: dict[str, Space], *_: Any, **__: Any) -> dict[str, float]:
        answers = analogy.answer_analogies(self.test, spaces[self.test.side])
        return analogy.score_analogies(self.test, answers)


@dataclass
class HypernymTask(Task):
    test: hypernyms.HypernymTest
    gold: list[list[str]]
    source_pairs: list[tuple[hypernyms.Phrase, hypernyms.Phrase]]
    target_pairs: list[tuple[hypernyms.Phrase, hypernyms.Phrase]]
    target_counts: list[int]

    def _figures(
        self, spaces: dict[str, Space], retriever: Retriever, folder: Path, stage: str
    ) -> dict[str, float]:
        figures = {"coverage": self.test.coverage}
        for count in self.target_counts:
            projection = hypernyms.fit_projection(
                (self.source_pairs, spaces["source"]), (self.target_pairs[:count], spaces["target"])
            )
            found = hypernyms.predict_hypernyms(self.test, projection, spaces["target"], retriever)
            hypernym_files.write_lists(found, folder / f"hypernyms.{stage}.{count}.txt")
            scores = hypernyms.score_hypernyms(self.gold, found)
            figures |= {f"{count}/{key}": value for key, value in scores.items()}
        return figures


def load_tasks(config: dict[str, Any], source: Space, target: Space, case: str) -> list[Task]:
    """Read every file and look it up in the raw spaces, so that a mistake shows before the fit."""
    spaces = _by_side(source, target)
    unknown = config.get("unknown_similarity")
    if unknown is not None:
        require_number("eval.unknown_similarity", unknown, -1, 1)
    tasks: list[Task] = [
        _load_similarity(name, path, sides, spaces, case, unknown)
        for name, path, sides in _entries(config, "similarity", "sides")
    ]
    tasks += [
        _load_analogy(name, path, side, spaces, case)
        for name, path, side in _entries(config, "analogy", "side")
    ]
    settings = config.get("hypernyms") or {}
    if not isinstance(settings, dict) or any(value is not None for value in settings.values()):
        tasks.append(_load_hypernyms(settings, source, target, case))
    return tasks


def analyse(
    tasks: Sequence[Task], aligned: tuple[Space, Space], final: tuple[Space, Space], folder: Path
) -> dict[str, Any]:
    """How the refiner shifted the cosines of each similarity set; also drawn, in `shift.png`."""
    shifts = {
        task.name: shift.measure_shift(task.test, _by_side(*aligned), _by_side(*final))
        for task in tasks
        if isinstance(task, SimilarityTask)
    }
    summaries = {
        name.removeprefix("similarity/"): found.summary()
        for name, found in shifts.items()
        if found.aligned != found.final and math.isfinite(sum(found.aligned + found.final))
    }
    if not summaries:
        return {}
    shift.plot_shifts(list(summaries), list(summaries.values()), folder / "shift.png")
    return {"shift": summaries}


def _by_side(source: Space, target: Space) -> dict[str, Space]:
    return {"source": source, "target": target}


def _entries(config: dict[str, Any], kind: str, option: str) -> list[tuple[str, Path, Any]]:
    """(name, path, the option's value) for each `FILE` or `{path: FILE, option: value}`."""
    given = config.get(kind) or []
    entries = []
    for entry in given if isinstance(given, list | tuple) else [given]:
        entry = entry if isinstance(entry, dict) else {"path": entry}
        if not entry.get("path") or set(entry) - {"path", "name", option}:
            raise HalfwayError(
                f"An entry of eval.{kind} is {entry}. Give a file, or its path with {option} or a "
                f"name: {{path: FILE, {option}: ...}}."
            )
        path = _path(entry["path"])
        name = f"{kind}/{entry.get('name') or _name(path)}"
        if name in [other for other, _, _ in entries]:
            raise HalfwayError(
                f"Two entries of eval.{kind} would both be reported as {name}. "
                f"Give one another name: {{path: {path}, name: NAME}}."
            )
        entries.append((name, path, entry.get(option)))
    return entries


def _path(value: object) -> Path:
    return Path(str(value)).expanduser()


def _name(path: Path) -> str:
    """Without the format's suffix, but with a language's: `ws353.en-de`."""
    name = path.name.removesuffix(".gz")
    return Path(name).stem if Path(name).suffix.lower() in (".txt", ".tsv", ".csv") else name


def _load_similarity(
    name: str, path: Path, sides: Any, spaces: dict[str, Space], case: str, unknown: float | None
) -> Task:
    if sides is not None:
        sides = (sides, sides) if isinstance(sides, str) else sides
        if not isinstance(sides, list | tuple) or len(sides) != 2:
            raise HalfwayError(f"sides of {path} is {sides}. Give two, such as [source,target].")
        for side in sides:
            require_choice(f"a side of {path}", side, SIDES)
    lexicon = read_lexicon(path, case=case, scored=True)
    test = similarity.make_similarity_test(lexicon, spaces, sides and tuple(sides))
    _announce(name, f"sides [{','.join(test.sides)}]", sides is None, test.coverage, "pairs")
    return SimilarityTask(name, [path], test, unknown)


def _load_analogy(name: str, path: Path, side: Any, spaces: dict[str, Space], case: str) -> Task:
    if side is not None:
        require_choice(f"the side of {path}", side, SIDES)
        spaces = {side: spaces[side]}
    test = analogy.make_analogy_test(read_analogies(path), spaces, case, str(path))
    _announce(name, f"side {test.side}", side is None, test.coverage, "questions")
    return AnalogyTask(name, [path], test)


def _load_hypernyms(settings: Any, source: Space, target: Space, case: str) -> Task:
    given = settings if isinstance(settings, dict) else {}
    if missing := [f"eval.hypernyms.{key}" for key in HYPERNYM_FILES if not given.get(key)]:
        raise HalfwayError(f"Hypernym discovery needs more files. Give {', '.join(missing)}.")
    paths = {key: _path(given[key]) for key in (*HYPERNYM_FILES, "target_pairs") if given.get(key)}
    train = hypernym_files.read_hypernyms(paths["train"], paths["train_gold"])
    pairs = [(term, hypernym) for term, answers in train for hypernym in answers]
    terms, gold = zip(
        *hypernym_files.read_hypernyms(paths["test"], paths["test_gold"]), strict=True
    )
    vocabulary = [
        entry for line in hypernym_files.read_lists(paths["vocabulary"]) for entry in line
    ]
    extra = []
    if "target_pairs" in paths:
        extra = hypernym_files.read_hypernym_pairs(paths["target_pairs"])
    counts = _target_counts(given.get("target_counts"), len(extra))
    extra = extra[: max(counts)]

    name = f"hypernyms/{_name(paths['test']).removesuffix('.data').removesuffix('.test')}"
    test = hypernyms.make_hypernym_test(terms, vocabulary, target, case)
    source_pairs = hypernyms.find_pairs(pairs, source, case)
    target_pairs = hypernyms.find_pairs(extra, target, case)
    for key, found, space in (
        ("train", source_pairs, source),
        ("target_pairs", target_pairs, target),
    ):
        known = sum(map(all, found))
        if found and not known:
            raise HalfwayError(
                f"{space.name} knows no pair of {paths[key]}. Check that both are in one language."
            )
        if found:
            _announce(name, paths[key].name, False, 100 * known / len(found), "training pairs")
    candidates = f"{len(test.candidates):,} of {len(vocabulary):,} candidates"
    _announce(name, candidates, False, test.coverage, "test terms")
    return HypernymTask(
        name, list(paths.values()), test, list(gold), source_pairs, target_pairs, counts
    )


def _target_counts(given: Any, available: int) -> list[int]:
    if given is None or given == []:
        return sorted({min(count, available) for count in TARGET_COUNTS})
    counts = list(given) if isinstance(given, list | tuple) else [given]
    for count in counts:
        require_number("a value of eval.hypernyms.target_counts", count, 0, whole=True)
        if count > available:
            raise HalfwayError(
                f"eval.hypernyms.target_counts asks for {count:,} pairs, but "
                f"eval.hypernyms.target_pairs gives {available:,}. Ask for fewer."
            )
    return counts


def _announce(name: str, setting: str, chosen: bool, coverage: float, items: str) -> None:
    how = " (chosen by coverage)" if chosen else ""
    log.info("%s: %s%s, %.1f%% of the %s are known", name, setting, how, coverage, items)
    if coverage < LOW_COVERAGE:
        warn(
            f"{name}: the vectors know only {coverage:.1f}% of its {items}, so its scores say "
            "little. Check its language, and data.max_vocab."
        )
