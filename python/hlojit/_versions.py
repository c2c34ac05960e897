"""The versions of JAX that are tested, and the error for one that differs where it matters."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from hlojit._errors import Error, JaxVersionError

P = ParamSpec("P")
R = TypeVar("R")

OLDEST_JAX = "0.10.2"
NEWEST_JAX = "0.12.2"

# What Python raises when a module, a name, a key, a parameter or a part of a result is not there.
SIGNS_OF_CHANGE = (AttributeError, ImportError, LookupError, TypeError, ValueError)


def unsupported_jax(cause: Exception) -> JaxVersionError:
    return JaxVersionError(
        f"JAX {sys.modules['jax'].__version__} has moved or changed a part that hlojit uses "
        f"({type(cause).__name__}: {cause}). This hlojit is tested with JAX {OLDEST_JAX} to {NEWEST_JAX}: "
        f"upgrade hlojit, or pip install 'jax>={OLDEST_JAX},<={NEWEST_JAX}'"
    )


def uses_jax_internals(function: Callable[P, R]) -> Callable[P, R]:
    """Blames the version of JAX for what `function` misses. So it must run no code of the user's."""

    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except Error:
            raise
        except SIGNS_OF_CHANGE as error:
            raise unsupported_jax(error) from error

    return guarded
