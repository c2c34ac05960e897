"""How each kind of leaf of a pytree is told apart, handed to native code, and made from a result."""

import functools
from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

from hlojit._arrays import AnyArray, is_numpy_type
from hlojit._jax import private
from hlojit._jax.array import Array, ArrayType
from hlojit._jax.shardings import Location
from hlojit._native import Buffer, buffer_of, fingerprint, in_default_float_mode

# A copy of this much takes about as long as borrowing the memory from JAX once, and is no great waste.
_MAX_SNAPSHOT_BYTES = 16 << 10


# The names of some attributes, or a quick function.
_Recipe: TypeAlias = tuple[str, ...] | Callable[[Any], Hashable]


class _Fingerprints(dict[type, _Recipe]):
    """For each class of leaf, how to get values that fix the leaf's type, and any devices it is committed to."""

    def __missing__(self, cls: type) -> _Recipe:
        return () if issubclass(cls, np.generic) else jax.typeof


def _key_fingerprint(key: Any) -> Hashable:
    """Tells typed keys apart by their data, at a fraction of the cost of `jax.typeof`."""
    return private.key_impl(key), fingerprint([private.key_data(key)], FINGERPRINTS)


FINGERPRINTS = _Fingerprints(
    {
        Array: ("array_type",),
        private.ArrayImpl: private.ARRAY_FINGERPRINT,
        private.KeyArray: _key_fingerprint,
        np.ndarray: ("shape", "dtype"),
        **dict.fromkeys((bool, int, float, complex), ()),
    }
)

# Arguments of these classes are leaves themselves, so a call with no others needs no flattening.
PLAIN_CLASSES = frozenset(FINGERPRINTS)


def is_key(aval: Any) -> bool:
    return jax.numpy.issubdtype(aval.dtype, jax.dtypes.prng_key)


def to_numpy(leaf: Any, aval: Any) -> AnyArray:
    """The numbers that the module takes for `leaf`, whose type in JAX is `aval`."""
    if is_key(aval):
        return np.asarray(private.key_data(leaf))
    if aval.dtype == jax.dtypes.float0:
        return np.zeros(aval.shape, np.bool_)
    return _converter(aval)(leaf)


def _converter(aval: Any) -> Callable[[Any], AnyArray]:
    return functools.partial(in_default_float_mode, functools.partial(np.asarray, dtype=aval.dtype))


class Reader(NamedTuple):
    """The quickest way to do the job of `to_numpy` for the leaves with one fingerprint."""

    leaf: int
    """The place among the leaves of a call."""
    unwrap: Callable[[Any], Any] | None = None
    """Gives the array inside the leaf."""
    read: Callable[[Any], object] | None = None
    """Gives the bytes of the array, unless it does so itself."""
    takes_snapshot: bool = False
    """Whether the array is one of JAX's that should keep a copy of those."""
    give_up: Callable[[Any], None] | None = None
    """Deletes the array, if it is donated."""


def reader(place: int, leaf: Any, aval: Any, is_donated: bool) -> Reader:
    if is_key(aval):
        data = private.key_data(leaf)
        return reader(place, data, private.stored_aval(aval), is_donated)._replace(unwrap=private.key_data)
    if type(leaf) is Array:
        return Reader(place, read=buffer_of, give_up=Array._give_up if is_donated else None)
    if aval.dtype == jax.dtypes.float0:
        return Reader(place, read=functools.partial(to_numpy, aval=aval))
    if type(leaf) is private.ArrayImpl:
        if is_donated:
            return Reader(place, read=_read_jax_array(leaf, aval), give_up=private.ArrayImpl.delete)
        is_small = aval.size * aval.dtype.itemsize <= _MAX_SNAPSHOT_BYTES
        return Reader(place, read=_read_jax_array(leaf, aval), takes_snapshot=is_small)
    if type(leaf) is np.ndarray and leaf.dtype == aval.dtype:
        return Reader(place)
    return Reader(place, read=_converter(aval))


def _read_jax_array(array: Any, aval: Any) -> Callable[[Any], object] | None:
    # JAX packs elements that are narrower than a byte.
    if aval.dtype != np.bool_ and jax.dtypes.itemsize_bits(aval.dtype) < 8:
        return _converter(aval)
    # JAX lends `bfloat16` and its kin only to NumPy.
    if not is_numpy_type(aval.dtype):
        return private.numpy_value
    return None if len(array.sharding.device_set) == 1 else private.whole_reader(array.sharding)


def maker(aval: Any, location: Location) -> Callable[[Buffer], Any]:
    """The function that makes a result of type `aval` from its bytes."""
    if aval.dtype == jax.dtypes.float0:
        return lambda _: np.zeros(aval.shape, aval.dtype)
    sharding = location.sharding
    if isinstance(sharding, jax.NamedSharding) and sharding.spec.unreduced:
        # The devices would hold the terms of a sum, and not parts of the array.
        first_device = private.single_device_sharding(min(sharding.device_set, key=attrgetter("id")))
        make_whole = maker(aval, Location(first_device, is_committed=False))
        return lambda buffer: jax.device_put(make_whole(buffer), sharding)
    make = functools.partial(Array, ArrayType.of(private.stored_aval(aval, sharding), location))
    if is_key(aval):
        make_key = private.key_maker(aval)
        return lambda buffer: make_key(make(buffer))
    return make
