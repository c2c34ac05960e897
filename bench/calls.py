"""Times cached calls of tiny functions under `hlojit.jit` and `jax.jit`, in alternating rounds."""

import functools
import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import hlojit

ROUNDS = 50
CALLS = 200


def compare(name: str, function: Callable[..., Any], *arguments: Any) -> None:
    calls = [functools.partial(jit(function), *arguments) for jit in (hlojit.jit, jax.jit)]
    rounds = [[timeit.timeit(call, number=CALLS) for call in calls] for _ in range(ROUNDS)]
    ours, theirs = np.min(rounds, axis=0) / CALLS * 1e6
    print(f"| {name} | {ours:.1f} | {theirs:.1f} |")


if __name__ == "__main__":
    array = jnp.ones(4)
    compare("A NumPy array", lambda x: x + 1, np.ones(4, np.float32))
    compare("A Python number", lambda x: x + 1, 1.0)
    compare("A JAX array", lambda x: x + 1, array)
    compare("3 JAX arrays", lambda x, y, z: x * y + z, array, array, array)
    compare("A typed key in and out", lambda key: jax.random.fold_in(key, 1), jax.random.key(0))
    compare("20 JAX arrays in, 20 out", lambda arrays: [x + 1 for x in arrays], [array] * 20)
    compare("20 JAX arrays in, 1 out", lambda arrays: sum(arrays), [array] * 20)
