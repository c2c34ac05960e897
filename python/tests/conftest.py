import os

import pytest

from hlojit import _native

# Before any test imports JAX.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"


@pytest.fixture
def compiled(monkeypatch):
    """The text of each module that gets compiled."""
    texts, executable = [], _native.Executable

    def record(text, *args, **kwargs):
        texts.append(text)
        return executable(text, *args, **kwargs)

    monkeypatch.setattr(_native, "Executable", record)
    return texts
