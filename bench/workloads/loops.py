"""Many small operations inside a loop, or unrolled: simulation, filtering, sampling."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .common import Program, f32, f64, integers, workload


def kalman(states: int, sensors: int, steps: int, gain_of: Callable[[Any, Any, Any], Any]) -> Program:
    def run(move: Any, observe: Any, readings: Any) -> Any:
        def step(state: Any, reading: Any) -> Any:
            mean, cov = move @ state[0], move @ state[1] @ move.T + 0.01 * jnp.eye(states)
            gain = gain_of(cov, observe, observe @ cov @ observe.T + 0.1 * jnp.eye(sensors))
            mean = mean + gain @ (reading - observe @ mean)
            return (mean, cov - gain @ observe @ cov), mean

        return lax.scan(step, (jnp.zeros(states), jnp.eye(states)), readings)[1]

    return run, (0.9 * np.eye(states) + 0.1 * np.eye(states, k=sensors), np.eye(sensors, states), f64(steps, sensors))


@workload
def kalman_filter() -> Program:
    def gain_of(cov: Any, observe: Any, s: Any) -> Any:
        inverse = jnp.array([[s[1, 1], -s[0, 1]], [-s[1, 0], s[0, 0]]]) / (s[0, 0] * s[1, 1] - s[0, 1] * s[1, 0])
        return cov @ observe.T @ inverse

    return kalman(4, 2, 20_000, gain_of)


@workload
def oscillator_rk4() -> Program:
    def run(start: Any, mu: Any) -> Any:
        def slope(y: Any) -> Any:
            return jnp.stack([y[1], mu * (1 - y[0] ** 2) * y[1] - y[0] + 0.1 * jnp.sin(y[2]), jnp.ones(())])

        def step(y: Any, _: Any) -> Any:
            h = 1e-3
            a = slope(y)
            b = slope(y + h / 2 * a)
            c = slope(y + h / 2 * b)
            y = y + h / 6 * (a + 2 * b + 2 * c + slope(y + h * c))
            return y, y

        return lax.scan(step, start, length=50_000)[1]

    return run, (np.array([2.0, 0.0, 0.0]), np.float64(1.5))


@workload
def reservoir_gradient() -> Program:
    """Reverse mode through a scan whose carry is many separate scalars."""

    def loss(rates: Any, rain: Any) -> Any:
        def step(levels: Any, inflow: Any) -> Any:
            drained = []
            for level, rate in zip(levels, rates):
                outflow = rate * jnp.maximum(level, 0.0) / (1 + 0.1 * level * level)
                drained.append(level + inflow - outflow)
                inflow = outflow
            return drained, inflow

        return jnp.mean(lax.scan(step, [jnp.ones(())] * len(rates), rain)[1] ** 2)

    return jax.grad(loss), ([np.float64(0.3 + 0.005 * i) for i in range(48)], np.abs(f64(700, scale=0.1)))


@workload
def arm_kinematics() -> Program:
    """The Jacobian of an unrolled chain of 4x4 transforms, inside a control loop."""

    def run(angles: Any, links: Any, target: Any) -> Any:
        def tip(q: Any) -> Any:
            pose = jnp.eye(4)
            for angle, link in zip(q, links):
                c, s = jnp.cos(angle), jnp.sin(angle)
                pose = pose @ link @ jnp.array([[c, -s, 0, 0], [s, c, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
            return pose[:3, 3]

        return lax.fori_loop(0, 300, lambda _, q: q + 0.01 * jax.jacrev(tip)(q).T @ (target - tip(q)), angles)

    links = np.tile(np.array([[1, 0, 0, 0.2], [0, 0, -1, 0], [0, 1, 0, 0.1], [0, 0, 0, 1]]), (14, 1, 1))
    return run, (f64(14, scale=0.3), links, np.array([0.5, 0.4, 0.3]))


@workload
def hamiltonian_sampler() -> Program:
    def run(features: Any, labels: Any, seed: Any) -> Any:
        def energy(w: Any) -> Any:
            logits = features @ w
            return jnp.sum(jnp.logaddexp(0, logits) - labels * logits) + w @ w / 2

        def leapfrog(_: Any, state: Any) -> Any:
            w = state[0] + 0.01 * state[1]
            return w, state[1] - 0.01 * jax.grad(energy)(w)

        def draw(w: Any, key: Any) -> Any:
            kick, coin = jax.random.split(key)
            p = jax.random.normal(kick, w.shape)
            moved, q = lax.fori_loop(0, 10, leapfrog, (w, p))
            accept = jnp.log(jax.random.uniform(coin)) < energy(w) + p @ p / 2 - energy(moved) - q @ q / 2
            w = jnp.where(accept, moved, w)
            return w, w

        return lax.scan(draw, jnp.zeros(8), jax.random.split(jax.random.key(seed), 300))[1]

    return run, (f64(100, 8), (f64(100) > 0).astype(np.float64), np.uint32(7))


@workload
def neuron_cable() -> Program:
    def run(current: Any) -> Any:
        def step(state: Any, drive: Any) -> Any:
            v, m, h, n = state

            def gate(x: Any, opening: Any, closing: Any) -> Any:
                return x + 0.01 * (opening * (1 - x) - closing * x)

            m = gate(m, 0.1 * (v + 40) / -jnp.expm1(-(v + 40) / 10), 4 * jnp.exp(-(v + 65) / 18))
            h = gate(h, 0.07 * jnp.exp(-(v + 65) / 20), jax.nn.sigmoid((v + 35) / 10))
            n = gate(n, 0.01 * (v + 55) / -jnp.expm1(-(v + 55) / 10), 0.125 * jnp.exp(-(v + 65) / 80))
            ionic = 120 * m**3 * h * (v - 50) + 36 * n**4 * (v + 77) + 0.3 * (v + 54.4)
            v = v + 0.01 * (jnp.diff(jnp.pad(v, 1, mode="edge"), 2) - ionic).at[0].add(drive)
            return (v, m, h, n), v[-1]

        return lax.scan(step, tuple(jnp.full(8, x) for x in (-65.0, 0.05, 0.6, 0.32)), current)[1]

    return run, (np.full(10_000, 20.0),)


@workload
def viterbi() -> Program:
    def run(transitions: Any, emissions: Any, symbols: Any) -> Any:
        def forward(score: Any, symbol: Any) -> Any:
            paths = score[:, None] + transitions
            return paths.max(0) + emissions[:, symbol], paths.argmax(0)

        score, back = lax.scan(forward, jnp.zeros(12), symbols)
        return lax.scan(lambda state, row: (row[state], state), score.argmax(), back, reverse=True)[1]

    return run, (f64(12, 12), f64(12, 30), integers(30, 20_000))


@workload
def lstm() -> Program:
    def run(weights: Any, bias: Any, inputs: Any) -> Any:
        def step(state: Any, x: Any) -> Any:
            i, f, g, o = jnp.split(jnp.concatenate([x, state[0]]) @ weights + bias, 4)
            cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            hidden = jax.nn.sigmoid(o) * jnp.tanh(cell)
            return (hidden, cell), hidden

        return lax.scan(step, (jnp.zeros(32, jnp.float32),) * 2, inputs)[1]

    return run, (f32(48, 128, scale=0.1), f32(128), f32(4000, 16))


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
    def gain_of(cov: Any, observe: Any, s: Any) -> Any:
        return jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(s, lower=True), observe @ cov).T

    return kalman(6, 3, 5000, gain_of)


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
