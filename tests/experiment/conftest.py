import sys

import pytest
from runs import write_planted


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current folder. What a test imports from it is forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def files(here):
    return write_planted("data")


@pytest.fixture
def noisy_files(here):
    return write_planted("data", noise=0.6)
