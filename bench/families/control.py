"""Loops and branches with work that no iteration, or only one, needs. The size is that of an array."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from workloads.common import Program, bf16, f32, integers

from .common import family

STEPS = 100


@family(20_000)
def unused_state(n: int) -> Program:
    def run(x: Any, large: Any) -> Any:
        return lax.fori_loop(0, STEPS, lambda _, s: (jnp.cos(s[0]), jnp.sin(s[1]) + s[0]), (x, large))[0]

    return run, (np.float32(1), f32(n))


@family(20_000)
def invariant_sum(n: int) -> Program:
    return lambda x, large: lax.fori_loop(0, STEPS, lambda _, x: jnp.cos(x) + jnp.sin(large).mean(), x), (f32(), f32(n))


@family(20_000)
def invariant_in_a_branch(n: int) -> Program:
    def run(x: Any, large: Any) -> Any:
        def step(i: Any, x: Any) -> Any:
            return lax.cond(i % 2 == 0, lambda: jnp.cos(x) + jnp.sin(large).mean(), lambda: x / 2)

        return lax.fori_loop(0, STEPS, step, x)

    return run, (f32(), f32(n))


@family(100_000)
def loop_that_never_runs(n: int) -> Program:
    def run(x: Any, large: Any, steps: Any) -> Any:
        return lax.fori_loop(0, steps, lambda _, x: jnp.cos(x) + jnp.sin(large).mean(), x)

    return run, (f32(), f32(n), np.int32(0))


@family(20_000)
def state_that_stays(n: int) -> Program:
    def run(x: Any, large: Any) -> Any:
        def step(_: Any, state: Any) -> Any:
            return jnp.cos(state[0]) + jnp.sin(state[1]).mean(), state[1].T.T

        return lax.fori_loop(0, STEPS, step, (x, large))[0]

    return run, (f32(), f32(n, 2))


@family(20_000)
def state_carried_twice(n: int) -> Program:
    return lambda x: lax.fori_loop(0, 10, lambda _, s: (jnp.cos(s[0]), jnp.cos(s[1])), (x, x)), (f32(n),)


@family(20_000)
def only_the_last_value(n: int) -> Program:
    def run(x: Any, large: Any) -> Any:
        return lax.fori_loop(0, STEPS, lambda _, s: (jnp.cos(s[0]), jnp.sin(large * s[0])), (x, large))[1]

    return run, (f32(), f32(n))


@family(2000)
def only_the_last_output(n: int) -> Program:
    return lambda x: lax.scan(lambda x, _: (jnp.cos(x), x), x, length=STEPS)[1][-1], (f32(n),)


@family(300)
def rows_of_an_outer_product(n: int) -> Program:
    def run(a: Any, b: Any) -> Any:
        return lax.fori_loop(0, 20, lambda i, total: total / 2 + jnp.exp(a[:, None] - b)[i], b)

    return run, (f32(n), f32(n))


@family(300)
def invariant_mask(n: int) -> Program:
    def run(x: Any) -> Any:
        return lax.fori_loop(0, 10, lambda _, x: jnp.where(jnp.tri(n, dtype=bool), x, -1).max(1) / 2, x)

    return run, (f32(n),)


@family(3000)
def rows_of_a_converted_table(n: int) -> Program:
    def run(table: Any, ids: Any) -> Any:
        return lax.scan(lambda h, i: (h / 2 + (2 * table.astype(h.dtype))[i], None), jnp.zeros(32, jnp.float32), ids)[0]

    return run, (bf16(n, 32), integers(n, STEPS))


@family(100_000)
def array_through_a_branch(n: int) -> Program:
    def run(large: Any) -> Any:
        def step(i: Any, total: Any) -> Any:
            total, same = lax.cond(i % 2 == 0, lambda: (total + 1, large), lambda: (total / 2, large))
            return total + same[i]

        return lax.fori_loop(0, STEPS, step, np.float32(0))

    return run, (f32(n),)


@family(100_000)
def operand_of_an_untaken_branch(n: int) -> Program:
    return lambda p, x: lax.cond(p, lambda y: y.sum(), lambda _: x[0], jnp.sin(x)), (np.False_, f32(n))


@family(100_000)
def read_after_a_write(n: int) -> Program:
    def run(x: Any) -> Any:
        def step(i: Any, state: Any) -> Any:
            x, total = state
            written = x.at[i].set(total)
            return written, total / 2 + written[i // 2] + x[i + 1]

        return lax.fori_loop(0, STEPS, step, (x, np.float32(0)))

    return run, (f32(n),)
