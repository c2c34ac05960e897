"""Loops in Python, which tracing writes out. The size is the number of iterations."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from workloads.common import Program, f32, integers

from .common import family


@family(50)
def gradient_of_slices(n: int) -> Program:
    return jax.grad(lambda x: sum((x[i] * x[i]).sum() for i in range(n))), (f32(n, 3),)


@family(12)
def gradient_of_long_slices(n: int) -> Program:
    return jax.grad(lambda x: sum(jnp.sin(x[i]).sum() for i in range(n))), (f32(n, 100),)


@family(12)
def gradient_of_overlapping_slices(n: int) -> Program:
    return jax.grad(lambda x: sum(jnp.prod(x[i : i + 3]) for i in range(n))), (f32(n + 2),)


@family(10)
def gradient_of_look_ups(n: int) -> Program:
    return jax.grad(lambda x, ids: sum(jnp.sin(x[i]).sum() for i in ids)), (f32(50 * n, 32), integers(50 * n, n, 4))


@family(12)
def block_diagonal(n: int) -> Program:
    return lambda blocks: jax.scipy.linalg.block_diag(*blocks), ([f32(4, 4) for _ in range(n)],)


@family(12)
def growing_concatenation(n: int) -> Program:
    return lambda x: functools.reduce(lambda all, i: jnp.append(all, x * i), range(n), x), (f32(200),)


@family(12)
def stacked_rows(n: int) -> Program:
    return lambda x: jnp.stack([x[i] * (i + 2) for i in range(n)]), (f32(n, 100),)


@family(12)
def written_rows(n: int) -> Program:
    return lambda x: functools.reduce(lambda x, i: x.at[i].add(x[i - 1] / 2), range(n), x), (f32(n, 100),)


@family(12)
def masked_writes(n: int) -> Program:
    def run(x: Any, flags: Any) -> Any:
        return functools.reduce(lambda x, i: jnp.where(flags[i] > 0, x.at[i].set(1), x), range(n), x)

    return run, (f32(n, 100), f32(n))


@family(100)
def sum_of_many_arrays(n: int) -> Program:
    return sum, ([f32(100) for _ in range(n)],)


@family(64)
def tree_of_sums(n: int) -> Program:
    def total(xs: Any) -> Any:
        return xs[0] if len(xs) == 1 else total(xs[::2]) + total(xs[1::2])

    return total, ([f32(100) for _ in range(n)],)


# XLA takes minutes to compile 2,000 steps of this.
@family(20)
def scalar_recurrence(n: int) -> Program:
    return jax.grad(lambda x: functools.reduce(lambda y, i: y * x + 1 / (i + 1), range(n), x)), (np.float32(0.5),)


@family(50)
def many_carries(n: int) -> Program:
    def run(xs: Any) -> Any:
        return lax.fori_loop(0, 20, lambda _, xs: [(a + b) / 2 for a, b in zip(xs, xs[1:] + xs[:1])], xs)

    return run, ([f32(4) for _ in range(n)],)


@family(10)
def many_branches(n: int) -> Program:
    def run(x: Any) -> Any:
        return functools.reduce(lambda x, i: lax.cond(x[i] > 0, lambda: x.at[i + 1].add(1), lambda: x), range(n), x)

    return run, (f32(50 * n),)
