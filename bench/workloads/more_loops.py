"""Further loops of small operations, with solves, scatters and odd lengths inside."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .common import Program, f32, f64, integers, workload


@workload
def implicit_euler() -> Program:
    def run(a: Any, start: Any) -> Any:
        def step(y: Any, _: Any) -> Any:
            y = jnp.linalg.solve(jnp.eye(5) - 0.01 * (a - jnp.diag(y * y)), y + 0.01)
            return y, y

        return lax.scan(step, start, length=5000)[1]

    return run, (f64(5, 5, scale=0.3), f64(5))


@workload
def kalman_cholesky() -> Program:
    def run(move: Any, observe: Any, readings: Any) -> Any:
        def step(state: Any, reading: Any) -> Any:
            mean, cov = move @ state[0], move @ state[1] @ move.T + 0.01 * jnp.eye(6)
            factor = jax.scipy.linalg.cho_factor(observe @ cov @ observe.T + 0.1 * jnp.eye(3), lower=True)
            gain = jax.scipy.linalg.cho_solve(factor, observe @ cov).T
            mean = mean + gain @ (reading - observe @ mean)
            return (mean, cov - gain @ observe @ cov), mean

        return lax.scan(step, (jnp.zeros(6), jnp.eye(6)), readings)[1]

    return run, (0.9 * np.eye(6) + 0.1 * np.eye(6, k=3), np.eye(3, 6), f64(5000, 3))


@workload
def q_learning() -> Program:
    def run(moves: Any, rewards: Any, actions: Any) -> Any:
        def step(state: Any, action: Any) -> Any:
            table, place = state
            after = moves[place, action]
            error = rewards[place, action] + 0.9 * table[after].max() - table[place, action]
            return (table.at[place, action].add(0.1 * error), after), None

        return lax.scan(step, (jnp.zeros((500, 6), jnp.float32), np.int32(0)), actions)[0][0]

    return run, (integers(500, 500, 6), f32(500, 6), integers(6, 100_000))


@workload
def planets() -> Program:
    def run(position: Any, velocity: Any, mass: Any) -> Any:
        def step(_: Any, state: Any) -> Any:
            offset = state[0][None] - state[0][:, None]
            pull = jnp.sum(offset * (mass / (jnp.sum(offset**2, -1) + 1) ** 1.5)[..., None], 1)
            velocity = state[1] + 1e-4 * pull
            return state[0] + 1e-4 * velocity, velocity

        return lax.fori_loop(0, 10_000, step, (position, velocity))

    return run, (f64(7, 3), f64(7, 3), np.abs(f64(7)))


@workload
def lorenz_96() -> Program:
    def run(start: Any) -> Any:
        def slope(x: Any) -> Any:
            return (jnp.roll(x, -1) - jnp.roll(x, 2)) * jnp.roll(x, 1) - x + 2

        def step(x: Any, _: Any) -> Any:
            x = x + 0.001 * slope(x + 0.0005 * slope(x))
            return x, x[0]

        return lax.scan(step, start, length=20_000)[1]

    return run, (f32(41),)


@workload
def hidden_markov() -> Program:
    def run(transitions: Any, emissions: Any) -> Any:
        def step(score: Any, emission: Any) -> Any:
            score = jax.nn.logsumexp(score[:, None] + transitions, 0) + emission
            return score - score.max(), score.max()

        return lax.scan(step, jnp.zeros(9, jnp.float32), emissions)[1]

    return run, (f32(9, 9), f32(10_000, 9))


@workload
def ising_metropolis() -> Program:
    def run(spins: Any, seed: Any) -> Any:
        def flip(spins: Any, key: Any) -> Any:
            place, coin = jax.random.split(key)
            i, j = jax.random.randint(place, (2,), 0, 32)
            field = spins[(i + 1) % 32, j] + spins[i - 1, j] + spins[i, (j + 1) % 32] + spins[i, j - 1]
            accept = jax.random.uniform(coin) < jnp.exp(-0.8 * spins[i, j] * field)
            return spins.at[i, j].multiply(jnp.where(accept, -1, 1).astype(jnp.int32)), None

        return lax.scan(flip, spins, jax.random.split(jax.random.key(seed), 3000))[0]

    return run, (2 * integers(2, 32, 32) - 1, np.uint32(3))


@workload
def conjugate_gradient() -> Program:
    def run(b: Any) -> Any:
        def apply(x: Any) -> Any:
            return 2.01 * x - jnp.pad(x[1:], (0, 1)) - jnp.pad(x[:-1], (1, 0))

        def step(_: Any, state: Any) -> Any:
            x, r, p = state
            image = apply(p)
            rate = (r @ r) / (p @ image + 1e-30)
            rest = r - rate * image
            return x + rate * p, rest, rest + (rest @ rest) / (r @ r + 1e-30) * p

        return lax.fori_loop(0, 5000, step, (jnp.zeros_like(b), b, b))[0]

    return run, (f64(301),)


@workload
def edit_distance() -> Program:
    def run(a: Any, b: Any) -> Any:
        def row(above: Any, letter: Any) -> Any:
            def cell(left: Any, item: Any) -> Any:
                best = jnp.minimum(jnp.minimum(left, item[0]) + 1, item[1] + (item[2] != letter))
                return best, best

            first = above[0] + 1
            return jnp.append(first, lax.scan(cell, first, (above[1:], above[:-1], b))[1]), None

        return lax.scan(row, jnp.arange(len(b) + 1, dtype=jnp.int32), a)[0]

    return run, (integers(4, 700), integers(4, 900))
