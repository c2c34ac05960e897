"""The arrays that `hlojit.jit` returns.

Making one of JAX's own arrays takes longer than a whole call of a small function, and many results only go on to the
next call or to NumPy. So a result is a `jax.Array` that makes JAX's own, over the same memory, when first needed.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from hlojit._arrays import AnyArray, wrap
from hlojit._jax import private
from hlojit._native import Buffer

# To type checkers `jax.Array` is abstract, and they cannot see the members that are forwarded below.
_Base: Any = jax.Array


class Array(_Base):  # type: ignore[misc]
    """A result of `hlojit.jit`. It behaves as any other `jax.Array`."""

    __slots__ = ("_on_device", "aval", "buffer")
    __array_priority__ = 100

    def __init__(self, aval: Any, buffer: Buffer) -> None:
        self.aval = aval
        self.buffer = buffer
        self._on_device: jax.Array | None = None

    def __jax_array__(self) -> jax.Array:
        if self._on_device is None:
            self._on_device = private.to_device(self.__array__(), self.aval)
        return self._on_device

    def __array__(self, dtype: Any = None, context: Any = None, copy: bool | None = None) -> AnyArray:
        array = wrap(self.buffer, self.aval.shape, self.aval.dtype)
        array.setflags(write=False)
        return array if dtype is None and not copy else np.array(array, dtype, copy=bool(copy))

    @property
    def shape(self) -> Any:
        return self.aval.shape

    @property
    def dtype(self) -> Any:
        return self.aval.dtype

    @property
    def weak_type(self) -> Any:
        return self.aval.weak_type

    @property
    def ndim(self) -> int:
        return len(self.aval.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.aval.shape)

    def __bool__(self) -> bool:
        return bool(self._for_python())

    def __int__(self) -> int:
        return int(self._for_python())

    def __float__(self) -> float:
        return float(self._for_python())

    def _for_python(self) -> Any:
        """A scalar's number, or else JAX's array, which knows how to refuse a conversion."""
        return self.__jax_array__() if self.aval.shape else self.__array__().item()

    def block_until_ready(self) -> "Array":
        """Returns at once: a call of `hlojit.jit` ends when its results are ready."""
        return self


def _forward_method(name: str) -> Callable[..., Any]:
    def method(self: Array, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(self.__jax_array__(), name)(*args, **kwargs)

    method.__name__, method.__doc__ = name, getattr(private.ArrayImpl, name).__doc__
    return method


def _forward_attribute(name: str) -> property:
    return property(lambda self: getattr(self.__jax_array__(), name))


def _forward_the_rest() -> None:
    of_the_class = {"__class__", "__init_subclass__", "__subclasshook__", "__dict__", "__weakref__"}
    of_the_lifetime = {"__new__", "__del__", "__release_buffer__"}
    for name in set(dir(private.ArrayImpl)) - vars(Array).keys() - of_the_class - of_the_lifetime:
        member = getattr(private.ArrayImpl, name, None)
        if member is getattr(object, name, None):
            continue
        if callable(member):
            setattr(Array, name, _forward_method(name))
        elif hasattr(member, "__get__"):
            setattr(Array, name, _forward_attribute(name))


_forward_the_rest()
private.register_array_type(Array, Array.__jax_array__)
