"""A caller that flushes subnormal numbers to zero, as it does once it loads a library built with -ffast-math."""

import contextlib
import ctypes
import platform

import jax
import numpy as np
import pytest

import hlojit

pytestmark = pytest.mark.skipif(
    (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"), reason="needs glibc's fenv_t for x86-64"
)

MXCSR = 7
FLUSH = 0x8040
LEAST = 2.0**-149


def environment():
    words = (ctypes.c_uint32 * 8)()
    ctypes.CDLL("libm.so.6").fegetenv(words)
    return words


def set_flushing(flushes):
    words = environment()
    words[MXCSR] = words[MXCSR] & ~FLUSH | FLUSH * flushes
    ctypes.CDLL("libm.so.6").fesetenv(words)


@contextlib.contextmanager
def flushing():
    set_flushing(True)
    try:
        yield
        assert environment()[MXCSR] & FLUSH == FLUSH
    finally:
        set_flushing(False)


def test_arguments_are_converted_and_added_with_their_subnormals():
    with flushing():
        compiled = hlojit.compile("x = f32[] parameter(0)\n y = f32[] add(x, x)")(LEAST)
        jitted = hlojit.jit(lambda x: x + x)
        with jax.enable_x64(False):
            results = [compiled, jitted(LEAST), jitted(LEAST)]
    assert [np.asarray(result).view(np.uint32) for result in results] == [2, 2, 2]


def test_a_mode_that_a_callback_sets_ends_with_it():
    def flush(x):
        set_flushing(True)
        return x

    doubled = hlojit.jit(lambda x: x + jax.pure_callback(flush, jax.ShapeDtypeStruct((), x.dtype), x))
    try:
        assert np.asarray(doubled(np.float32(LEAST))).view(np.uint32) == 2
        assert environment()[MXCSR] & FLUSH == 0
    finally:
        set_flushing(False)
