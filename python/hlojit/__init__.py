"""Compiles JAX functions and XLA's HLO to native code, and runs them on CPUs.

`compile` needs only NumPy. `jit` and `export` need JAX, which is imported when either is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from hlojit._conversion import ArraySpec
from hlojit._errors import ArgumentError, ConversionWarning, Error, ModuleError, RunError
from hlojit._executable import Executable, compile
from hlojit._native import __version__

__all__ = [
    "ArgumentError",
    "ArraySpec",
    "ConversionWarning",
    "Error",
    "Executable",
    "ModuleError",
    "RunError",
    "__version__",
    "compile",
    "export",
    "jit",
]


def _load(name: str) -> Any:
    """`jit` or `export`. Without JAX it is a function that says so, so that merely looking at the package works."""
    try:
        function = getattr(importlib.import_module(f"hlojit._jax.{name}"), name)
    except ImportError as error:
        cause = error

        def refuse(*_args: object, **_kwargs: object) -> None:
            raise ImportError(f"hlojit.{name} needs JAX 0.10: pip install 'hlojit[jax]' ({cause})") from cause

        return refuse
    globals()[name] = function
    return function


if TYPE_CHECKING:
    from hlojit._jax.export import export
    from hlojit._jax.jit import jit
else:

    def __getattr__(name):
        if name in ("export", "jit"):
            return _load(name)
        raise AttributeError(f"module 'hlojit' has no attribute {name!r}")

    def __dir__():
        return __all__
