"""The cache folder. Whatever is in it can be made again, so failing to use it is never an error."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs
import xxhash

from halfway.wordspace.atomic import atomic_path

if TYPE_CHECKING:
    from torch import Tensor

log = logging.getLogger("halfway")


def cache_folder() -> Path:
    """$HALFWAY_CACHE, or the user's cache folder. It may not exist yet."""
    return Path(
        os.environ.get("HALFWAY_CACHE") or platformdirs.user_cache_dir("halfway")
    ).expanduser()


def entry_path(section: str, key: str, suffix: str) -> Path:
    name = xxhash.xxh3_128_hexdigest(key.encode(errors="backslashreplace"))
    return cache_folder() / section / f"{name}{suffix}"


def cached_tensor(key: str, compute: Callable[[], "Tensor"]) -> "Tensor":
    """`compute()`, or its earlier result, on the CPU. `key` names all that the result depends on."""
    from safetensors import SafetensorError
    from safetensors.torch import load, save

    path = entry_path("derived", key, ".safetensors")
    with suppress(OSError, SafetensorError, KeyError):
        return load(path.read_bytes())["tensor"]
    tensor = compute().detach().cpu().contiguous()
    with suppress(OSError), atomic_path(path) as partial:
        partial.write_bytes(save({"tensor": tensor}))
    return tensor
