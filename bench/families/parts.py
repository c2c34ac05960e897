"""A small part of a large array that need not exist. The size is that of the array, or of its side."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from workloads.common import Program, f32, integers

from .common import family


@family(100_000)
def slice_of_a_function(n: int) -> Program:
    return lambda x: jnp.tanh(jnp.exp(x) + 1)[5:40], (f32(n),)


@family(3000)
def row_of_a_function(n: int) -> Program:
    return lambda x, i: jnp.sin(2 * x)[i], (f32(n, 32), np.int32(7))


@family(3000)
def gather_of_a_function(n: int) -> Program:
    return lambda x, ids: jax.nn.sigmoid(x)[ids], (f32(n, 32), integers(n, 20))


@family(3000)
def row_of_a_softmax(n: int) -> Program:
    return lambda x, i: jax.nn.softmax(x)[i], (f32(n, 100), np.int32(7))


@family(3000)
def slice_of_row_sums(n: int) -> Program:
    return lambda x: (x * x).sum(1)[:20], (f32(n, 100),)


@family(1000)
def row_of_a_product(n: int) -> Program:
    return lambda x, w: (x @ w)[-1], (f32(n, 64), f32(64, 64))


@family(300)
def row_of_distances(n: int) -> Program:
    return lambda x, i: jnp.exp(-((x[:, None] - x) ** 2))[i], (f32(n), np.int32(7))


@family(300)
def row_of_an_identity(n: int) -> Program:
    return lambda ids: jnp.eye(n, dtype=jnp.float32)[ids], (integers(n, 4),)


@family(300)
def diagonal_of_an_outer_product(n: int) -> Program:
    return lambda a, b: jnp.diagonal(jnp.outer(a, b)), (f32(n), f32(n))


@family(100_000)
def slice_of_random_numbers(n: int) -> Program:
    return lambda seed: jax.random.uniform(jax.random.key(seed), (n,), jnp.float32)[:20], (np.uint32(1),)


@family(20_000)
def window_of_a_concatenation(n: int) -> Program:
    return lambda xs, i: lax.dynamic_slice_in_dim(jnp.concatenate(xs), i, 20), ([f32(n) for _ in range(6)], np.int32(7))


@family(100_000)
def window_of_a_pad(n: int) -> Program:
    return lambda x, i: lax.dynamic_slice_in_dim(jnp.pad(x, 50), i, 100), (f32(n), np.int32(7))


@family(3000)
def slice_of_a_tiling(n: int) -> Program:
    return lambda x: jnp.tile(x, n)[90:130], (f32(100),)


@family(3000)
def row_of_an_update(n: int) -> Program:
    return lambda x, row, i, j: x.at[i].set(row)[j], (f32(n, 32), f32(32), np.int32(7), np.int32(9))


@family(3000)
def slice_of_a_gather(n: int) -> Program:
    return lambda x, ids: x[ids][:3], (f32(100, 32), integers(100, n))


@family(20_000)
def least_by_sorting(n: int) -> Program:
    return lambda x: (jnp.sort(x)[:5], jnp.argsort(-x)[:5]), (f32(n),)


@family(1000)
def row_of_running_sums(n: int) -> Program:
    return lambda x: jnp.cumsum(x, 1)[3], (f32(n, 100),)
