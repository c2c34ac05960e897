"""Loops whose steps each touch a few windows of an array. The size is that of the array."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from workloads.common import Program, bf16, f32, integers

from .common import family

STEPS = 100


def recurrent_gradient(look_up: Any, table: Any, indices: Any, state: tuple[int, ...]) -> Program:
    def loss(table: Any, indices: Any) -> Any:
        start = jnp.zeros(state, table.dtype)
        return lax.scan(lambda h, i: (jnp.tanh(h / 2 + look_up(table, i)), None), start, indices)[0].sum()

    return jax.grad(loss), (table, indices)


@family(2000)
def row_gradient(n: int) -> Program:
    return recurrent_gradient(lambda t, i: t[i], f32(n, 32), integers(n, STEPS), (32,))


@family(2000)
def row_gradient_bf16(n: int) -> Program:
    return recurrent_gradient(lambda t, i: t[i], bf16(n, 32), integers(n, STEPS), (32,))


@family(2000)
def column_gradient(n: int) -> Program:
    return recurrent_gradient(lambda t, i: t[:, i], f32(12, n), integers(n, STEPS), (12,))


@family(2000)
def transposed_gradient(n: int) -> Program:
    return recurrent_gradient(lambda t, i: t.T[i], f32(32, n), integers(n, STEPS), (32,))


@family(2000)
def reshaped_gradient(n: int) -> Program:
    return recurrent_gradient(lambda t, i: t.reshape(n, 32)[i], f32(32 * n), integers(n, STEPS), (32,))


@family(2000)
def two_step_gradient(n: int) -> Program:
    return recurrent_gradient(lambda t, i: t[i % 2][i], f32(2, n, 32), integers(n, STEPS), (32,))


@family(2000)
def several_look_ups(n: int) -> Program:
    look_up = jax.jit(lambda t, i: t[i[0]] * t[i[1]] - t[i[2]] + t[0])
    return recurrent_gradient(look_up, f32(n, 32), integers(n, STEPS, 3), (32,))


@family(2000)
def embedding_gradient(n: int) -> Program:
    return recurrent_gradient(lambda t, i: t[i], f32(n, 32), integers(n, STEPS, 8), (8, 32))


@family(2000)
def conditional_look_up(n: int) -> Program:
    def look_up(table: Any, i: Any) -> Any:
        return lax.cond(i % 3 == 0, lambda: table[i], lambda: 2 * table[i // 2])

    return recurrent_gradient(look_up, f32(n, 32), integers(n, STEPS), (32,))


@family(2000)
def nested_look_ups(n: int) -> Program:
    def look_up(table: Any, word: Any) -> Any:
        return lax.scan(lambda h, i: (jnp.sin(h + table[i]), None), jnp.zeros(32, table.dtype), word)[0]

    return recurrent_gradient(look_up, f32(n, 32), integers(n, STEPS, 10), (32,))


@family(2000)
def per_example_gradients(n: int) -> Program:
    gradient, (table, _) = recurrent_gradient(lambda t, i: t[i], f32(n, 8), None, (8,))
    return jax.vmap(gradient, (None, 0)), (table, integers(n, 4, STEPS))


@family(2000)
def sparse_descent(n: int) -> Program:
    def run(table: Any, rate: Any, batches: Any) -> Any:
        slope = jax.grad(lambda table, ids: jnp.tanh(table[ids]).sum())
        return lax.scan(lambda table, ids: (table - rate * slope(table, ids), None), table, batches)[0]

    return run, (f32(n, 32), np.float32(0.1), integers(n, STEPS, 8))


@family(50_000)
def one_hot_counts(n: int) -> Program:
    def run(counts: Any, items: Any) -> Any:
        return lax.scan(lambda counts, i: (counts + jax.nn.one_hot(i, n, dtype=counts.dtype), None), counts, items)[0]

    return run, (f32(n), integers(n, STEPS))


@family(2000)
def write_by_comparison(n: int) -> Program:
    def run(buffer: Any, rows: Any) -> Any:
        return lax.fori_loop(0, STEPS, lambda i, b: jnp.where((jnp.arange(n) == i)[:, None], rows[i], b), buffer)

    return run, (f32(n, 32), f32(STEPS, 32))


@family(2000)
def masked_write(n: int) -> Program:
    def run(buffer: Any, rows: Any) -> Any:
        return lax.fori_loop(0, STEPS, lambda i, b: jnp.where(rows[i, 0] > 0, b.at[i].set(rows[i]), b), buffer)

    return run, (f32(n, 32), f32(STEPS, 32))


@family(5000)
def branches_under_vmap(n: int) -> Program:
    def run(out: Any, x: Any) -> Any:
        def step(i: Any, out: Any) -> Any:
            return lax.cond(x[i] > 0, lambda: out.at[i].set(x[i]), lambda: out.at[2 * i].add(1))

        return lax.fori_loop(0, STEPS, step, out)

    return jax.vmap(run), (f32(8, n), f32(8, STEPS))


@family(5000)
def stack_under_vmap(n: int) -> Program:
    def run(stack: Any, limit: Any) -> Any:
        def push(state: Any) -> Any:
            stack = state[1].at[state[0]].set(state[2])
            return state[0] + 1, stack, jnp.cos(stack[state[0] // 2])

        return lax.while_loop(lambda state: state[0] < limit, push, (np.int32(0), stack, np.float32(1)))[1]

    return jax.vmap(run), (f32(8, n), STEPS - integers(STEPS // 2, 8))


@family(5000)
def nested_loops_under_vmap(n: int) -> Program:
    def run(counts: Any, limit: Any) -> Any:
        def outer(i: Any, counts: Any) -> Any:
            return lax.fori_loop(0, limit % 5, lambda j, counts: counts.at[7 * i + j].add(1), counts)

        return lax.fori_loop(0, limit, outer, counts)

    return jax.vmap(run), (f32(8, n), STEPS - integers(STEPS // 2, 8))


@family(2000)
def swapped_rows(n: int) -> Program:
    def run(x: Any, pairs: Any) -> Any:
        return lax.scan(lambda x, pair: (x.at[pair].set(x[pair[::-1]]), None), x, pairs)[0]

    return run, (f32(n, 32), integers(n, STEPS, 2))
