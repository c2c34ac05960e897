"""What several test files share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import jax
import numpy as np
import pytest

import hlojit

ROOT = Path(__file__).parents[2]

# Counts up to its argument, so a negative one keeps it busy for centuries.
COUNT = """
more {
  state = (s64[], s64[]) parameter(0)
  i = s64[] get-tuple-element(state), index=0
  n = s64[] get-tuple-element(state), index=1
  ROOT differs = pred[] compare(i, n), direction=NE
}
step {
  state = (s64[], s64[]) parameter(0)
  i = s64[] get-tuple-element(state), index=0
  n = s64[] get-tuple-element(state), index=1
  one = s64[] constant(1)
  next = s64[] add(i, one)
  ROOT stepped = (s64[], s64[]) tuple(next, n)
}
ENTRY main {
  n = s64[] parameter(0)
  zero = s64[] constant(0)
  start = (s64[], s64[]) tuple(zero, n)
  end = (s64[], s64[]) while(start), condition=more, body=step
  ROOT count = s64[] get-tuple-element(end), index=0
}
"""


def run_python(*parts, cwd=None):
    """Runs a script in a process of its own, which must succeed, and returns what it printed."""
    script = "\n".join(map(textwrap.dedent, parts))
    done = subprocess.run(
        [sys.executable, "-c", script], check=False, capture_output=True, text=True, timeout=60, cwd=cwd
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_program(*arguments):
    """Runs the `hlojit` program that the environment variable `HLOJIT` names."""
    if "HLOJIT" not in os.environ:
        pytest.skip("set HLOJIT to the path of the hlojit program")
    return subprocess.run([os.environ["HLOJIT"], *arguments], check=False, capture_output=True, text=True, timeout=60)


def assert_same(ours, theirs, tolerance=1e-5):
    """Two pytrees have the same structure and types, and close values."""
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs)):
        assert jax.typeof(a) == jax.typeof(b)
        if jax.dtypes.issubdtype(a.dtype, jax.dtypes.prng_key):
            a, b = jax.random.key_data(a), jax.random.key_data(b)
        if np.issubdtype(a.dtype, np.inexact):
            np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)
        else:
            assert np.asarray(a).tobytes() == np.asarray(b).tobytes()


def assert_like_jax(function, *args, tolerance=1e-5, **kwargs):
    """The first call and a cached call both agree with `jax.jit`."""
    ours, expected = hlojit.jit(function), jax.jit(function)(*args, **kwargs)
    for _ in range(2):
        assert_same(ours(*args, **kwargs), expected, tolerance)
