"""The arrays that `hlojit.jit` returns.

Making one of JAX's own arrays takes longer than a whole call of a small function, and many results only go on to the
next call or to NumPy. So a result is a `jax.Array` that makes JAX's own, over the same memory, when first needed.
"""

import math
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from hlojit._arrays import AnyArray, is_numpy_type, wrap
from hlojit._jax import private
from hlojit._jax.shardings import Location
from hlojit._native import Buffer, BufferExporter

# To type checkers `jax.Array` is abstract, and they cannot see the members that are forwarded below.
_BASES: Any = (jax.Array,) if sys.version_info >= (3, 12) else (jax.Array, BufferExporter)

# The flag with which a user of the buffer protocol asks for the type of the elements.
_PYBUF_FORMAT = 4


@dataclass(frozen=True, eq=False)
class ArrayType:
    """All about an array but its numbers. Equal ones are one object, which is the quickest thing to look up."""

    aval: Any
    location: Location

    @staticmethod
    def of(aval: Any, location: Location) -> "ArrayType":
        return _array_types.setdefault((aval, location), ArrayType(aval, location))


_array_types: weakref.WeakValueDictionary[tuple[Any, Location], ArrayType] = weakref.WeakValueDictionary()


class Array(*_BASES):  # type: ignore[misc]
    """A result of `hlojit.jit`. It behaves as any other `jax.Array`.

    It and the array of JAX's that it has turned into are deleted together, whether by `delete` or by donation. Views of
    the memory hold the `Buffer` themselves, so it lasts as long as any of them, and no run overwrites it meanwhile.
    """

    __slots__ = ("_buffer", "_on_device", "array_type")
    __array_priority__ = 100

    def __init__(self, array_type: ArrayType, buffer: Buffer) -> None:
        self.array_type = array_type
        self._buffer: Buffer | None = buffer
        self._on_device: jax.Array | None = None

    def buffer(self) -> Buffer:
        """The bytes, unless the array has been deleted."""
        buffer = self._buffer
        if buffer is None or (self._on_device is not None and self._on_device.is_deleted()):
            raise RuntimeError(f"Array has been deleted with shape={self.aval.str_short()}.")
        return buffer

    def delete(self) -> None:
        """Frees the memory, once no NumPy array views it. Any later use of the numbers is an error."""
        if self._buffer is not None:
            self._buffer.free_when_dropped()
        self._give_up()

    def _give_up(self) -> None:
        """Deletes the array, and lets go of every reference to the buffer that it has caused."""
        self._buffer = None
        if self._on_device is not None:
            self._on_device.delete()
            private.release_shared_memory()

    def is_deleted(self) -> bool:
        return self._buffer is None or (self._on_device is not None and self._on_device.is_deleted())

    def __jax_array__(self) -> jax.Array:
        if self._on_device is None:
            # A deleted array still answers questions, and it is JAX's that knows which.
            numbers = np.empty(self.shape, self.dtype) if self._buffer is None else self.__array__()
            self._on_device = private.to_device(numbers, self.aval, *self.array_type.location)
            if self._buffer is None:
                self._on_device.delete()
        return self._on_device

    def __array__(self, dtype: Any = None, context: Any = None, copy: bool | None = None) -> AnyArray:
        aval = self.array_type.aval
        array = wrap(self.buffer(), aval.shape, aval.dtype)
        array.setflags(write=False)
        return np.asarray(array, dtype, copy=copy)

    def __buffer__(self, flags: int) -> memoryview:
        array = self.__array__()
        if is_numpy_type(array.dtype):
            return array.data
        if flags & _PYBUF_FORMAT:
            raise BufferError(f"the buffer protocol has no format for {array.dtype}")
        return array.view(f"u{array.itemsize}").data

    @property
    def aval(self) -> Any:
        return self.array_type.aval

    @property
    def shape(self) -> Any:
        return self.array_type.aval.shape

    @property
    def dtype(self) -> Any:
        return self.array_type.aval.dtype

    @property
    def weak_type(self) -> Any:
        return self.array_type.aval.weak_type

    @property
    def sharding(self) -> Any:
        return self.array_type.location.sharding

    @property
    def committed(self) -> bool:
        return self.array_type.location.is_committed

    _sharding, _committed = sharding, committed

    @property
    def ndim(self) -> int:
        return len(self.array_type.aval.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.array_type.aval.shape)

    def __bool__(self) -> bool:
        return bool(self._for_python())

    def __int__(self) -> int:
        return int(self._for_python())

    def __float__(self) -> float:
        return float(self._for_python())

    def _for_python(self) -> Any:
        """A scalar's number, or else JAX's array, which knows how to refuse a conversion."""
        return self.__jax_array__() if self.shape else self.__array__().item()

    def block_until_ready(self) -> "Array":
        """Returns at once: a call of `hlojit.jit` ends when its results are ready."""
        if self._buffer is None or self._on_device is not None:
            # JAX refuses if the array has been deleted.
            self.__jax_array__().block_until_ready()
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
