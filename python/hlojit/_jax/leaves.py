"""How each kind of leaf of a pytree is told apart, handed to native code, and made from a result."""

import functools
from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any

import jax
import numpy as np

from hlojit._arrays import AnyArray
from hlojit._jax import private
from hlojit._jax.array import Array, ArrayType
from hlojit._jax.shardings import Location
from hlojit._native import Buffer, in_default_float_mode


class _Fingerprints(dict[type, Callable[[Any], Hashable]]):
    """For each class of leaf, a quick function whose value fixes the leaf's type, and any devices it is committed to."""

    def __missing__(self, cls: type) -> Callable[[Any], Hashable]:
        return type if issubclass(cls, np.generic) else jax.typeof


FINGERPRINTS = _Fingerprints(
    {
        Array: attrgetter("array_type"),
        private.ArrayImpl: private.array_fingerprint,
        np.ndarray: attrgetter("shape", "dtype"),
        **dict.fromkeys((bool, int, float, complex), type),
    }
)
FINGERPRINTS[private.KeyArray] = private.key_fingerprinter(FINGERPRINTS)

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


def reader(leaf: Any, aval: Any) -> Callable[[Any], object] | None:
    """The quickest function that does the job of `to_numpy` for leaves with this one's fingerprint, if any is due."""
    if type(leaf) is Array:
        return Array.buffer
    if is_key(aval):
        is_ours = type(private.key_data(leaf)) is Array
        return (lambda key: private.key_data(key).buffer()) if is_ours else private.key_data
    if aval.dtype == jax.dtypes.float0:
        return functools.partial(to_numpy, aval=aval)
    # JAX packs elements that are narrower than a byte.
    if type(leaf) is private.ArrayImpl and (aval.dtype == np.bool_ or jax.dtypes.itemsize_bits(aval.dtype) >= 8):
        return None
    if type(leaf) is np.ndarray and leaf.dtype == aval.dtype:
        return None
    return _converter(aval)


def maker(aval: Any, location: Location) -> Callable[[Buffer], Any]:
    """The function that makes a result of type `aval` from its bytes."""
    if aval.dtype == jax.dtypes.float0:
        return lambda _: np.zeros(aval.shape, aval.dtype)
    sharding = location.sharding
    on_one_device = private.single_device_sharding(min(sharding.device_set, key=attrgetter("id")))
    if sharding != on_one_device:
        make_whole = maker(aval, Location(on_one_device, is_committed=False))
        return lambda buffer: jax.device_put(make_whole(buffer), sharding)
    make = functools.partial(Array, ArrayType.of(private.stored_aval(aval), location))
    if is_key(aval):
        return lambda buffer: private.key_from_data(aval, make(buffer))
    return make
