"""Reductions and products of arrays with little in them. The size is that of one axis."""

import jax
import jax.numpy as jnp

from workloads.common import Program, f32, integers

from .common import family


@family(1000)
def sum_of_a_broadcast(n: int) -> Program:
    return lambda x: jnp.broadcast_to(x, (n, 1000)).sum(0), (f32(1000),)


@family(1000)
def maximum_of_a_broadcast(n: int) -> Program:
    return lambda x: jnp.broadcast_to(x[:, None], (1000, n)).max(), (f32(1000),)


@family(300_000)
def count_of_ones(n: int) -> Program:
    return lambda x: x * jnp.ones(n, jnp.int32).sum(), (integers(9, 4),)


@family(300_000)
def sum_of_a_pad(n: int) -> Program:
    return lambda x: jnp.pad(x, (0, n)).sum(), (f32(100),)


@family(50_000)
def sum_of_a_concatenation(n: int) -> Program:
    return lambda xs: jnp.concatenate(xs).sum(), ([f32(n) for _ in range(6)],)


@family(500)
def product_with_equal_rows(n: int) -> Program:
    return lambda x, w: jnp.broadcast_to(x, (n, 200)) @ w, (f32(200), f32(200, 50))


@family(500)
def product_with_ones(n: int) -> Program:
    return lambda x: x @ jnp.ones((n, 200), x.dtype), (f32(50, n),)


@family(2000)
def product_with_a_one_hot(n: int) -> Program:
    return lambda ids, table: jax.nn.one_hot(ids, n, dtype=table.dtype) @ table, (integers(n, 64), f32(n, 32))


@family(2000)
def integer_product_with_a_one_hot(n: int) -> Program:
    return lambda ids, table: jax.nn.one_hot(ids, n, dtype=table.dtype) @ table, (integers(n, 64), integers(9, n, 32))


@family(200)
def product_with_a_diagonal(n: int) -> Program:
    return lambda d, x: jnp.diag(d) @ x, (f32(n), f32(n, 8))


@family(2000)
def labels_by_a_one_hot(n: int) -> Program:
    return lambda x, labels: (x * jax.nn.one_hot(labels, n, dtype=x.dtype)).sum(1), (f32(64, n), integers(n, 64))


@family(20_000)
def product_with_zero(n: int) -> Program:
    return lambda x: (jnp.sort(x) * 0)[:4] + x[:4], (integers(1000, n),)


@family(20_000)
def choice_between_equals(n: int) -> Program:
    return lambda x, y: jnp.where(jnp.sort(x)[n // 2] > 0, y, y), (f32(n), f32(4))
