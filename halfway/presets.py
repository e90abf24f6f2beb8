"""The built-in methods' configs, read without Hydra."""

from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import yaml

from halfway.wordspace.errors import require_choice


class Preset(NamedTuple):
    target: str
    options: dict[str, Any]
    refiner: str  # the one that goes with it


def preset_names(group: str) -> list[str]:
    folder = resources.files("halfway.configs") / group
    return sorted(file.name.removesuffix(".yaml") for file in folder.iterdir())


def read_preset(group: str, name: object) -> Preset:
    require_choice(group, name, preset_names(group))
    options = dict(_settings(group, str(name)))
    target, refiner = options.pop("_target_"), options.pop("/refiner", "closed_form")
    return Preset(target, options, refiner)


@cache
def _settings(group: str, name: str) -> dict[str, Any]:
    """One YAML file, with those that it builds on."""
    own = yaml.safe_load((resources.files("halfway.configs") / group / f"{name}.yaml").read_bytes())
    settings: dict[str, Any] = {}
    for entry in own.pop("defaults", []):
        if isinstance(entry, dict):
            (settings["/refiner"],) = entry.values()
        elif entry != "_self_":
            settings |= _settings(group, entry)
    return settings | own
