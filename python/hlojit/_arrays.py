"""HLO's element types in NumPy's terms."""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hlojit._native import Buffer

AnyArray: TypeAlias = NDArray[Any]

_NUMPY_NAMES = {
    "pred": "bool",
    **{f"s{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (64, 128)},
}
_F8_FORMATS = ("e3m4", "e4m3", "e4m3fn", "e4m3fnuz", "e4m3b11fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
_ML_DTYPES_NAMES = {
    "bf16": "bfloat16",
    "f4e2m1fn": "float4_e2m1fn",
    **{f"s{bits}": f"int{bits}" for bits in (2, 4)},
    **{f"u{bits}": f"uint{bits}" for bits in (2, 4)},
    **{f"f8{layout}": f"float8_{layout}" for layout in _F8_FORMATS},
}

# These types fill the low bits of a byte.
NARROW_BITS = {"s2": 2, "u2": 2, "s4": 4, "u4": 4, "f4e2m1fn": 4}


def stored_dtype(element: str) -> np.dtype[Any]:
    """The type that `.npy` files hold `element` as: raw bytes if NumPy lacks it."""
    return np.dtype(_NUMPY_NAMES.get(element) or ("V2" if element == "bf16" else "V1"))


@functools.cache
def dtype_of(element: str) -> np.dtype[Any]:
    """The type of NumPy or `ml_dtypes` for `element`, or raw bytes if neither is there to supply it."""
    if element in _NUMPY_NAMES:
        return stored_dtype(element)
    try:
        import ml_dtypes

        scalar_type: type[np.generic] = getattr(ml_dtypes, _ML_DTYPES_NAMES[element])
        return np.dtype(scalar_type)
    except (ImportError, AttributeError):
        return stored_dtype(element)


def is_numpy_type(dtype: np.dtype[Any]) -> bool:
    """Whether NumPy has the type itself, rather than from `ml_dtypes`."""
    return dtype.type.__module__ == "numpy"


def wrap(buffer: Buffer, shape: Sequence[int], dtype: np.dtype[Any]) -> AnyArray:
    """An array over the bytes of `buffer`."""
    return np.ndarray(shape, dtype, buffer)


def tidy(value: ArrayLike, element: str) -> AnyArray:
    """`value`, which holds `element`, as generated code reads it: row-major, aligned, and with no stray bits."""
    array: AnyArray = np.require(value, requirements=("C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"))
    if element == "pred":
        return np.asarray(array.view(np.uint8) != 0)
    if element in NARROW_BITS:
        return np.asarray(array.view(np.uint8) & np.uint8((1 << NARROW_BITS[element]) - 1))
    # NumPy calls raw bytes aligned wherever they are.
    return array.copy() if array.dtype.kind == "V" and array.ctypes.data % array.itemsize else array
