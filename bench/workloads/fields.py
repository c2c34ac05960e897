"""Programs from twenty fields that the other groups leave out. Each takes a factor for its size."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .common import Program, f32, f64, integers, key

FIELDS: list[Callable[[int], Program]] = []


def field(build: Callable[[int], Program]) -> Callable[[int], Program]:
    FIELDS.append(build)
    return build


@field
def option_paths(size: int) -> Program:
    def run(seed: Any, strike: Any) -> Any:
        def step(state: Any, shocks: Any) -> Any:
            price, variance = state
            root = jnp.sqrt(jnp.maximum(variance, 0) * 0.01)
            return (price * jnp.exp(root * shocks[0] - root**2 / 2), variance + 0.3 * root * shocks[1]), None

        shocks = jax.random.normal(seed, (50, 2, 200 * size), jnp.float32)
        start = jnp.ones(200 * size, jnp.float32)
        return jnp.maximum(lax.scan(step, (start, 0.04 * start), shocks)[0][0] - strike, 0).mean()

    return run, (key(), np.float32(1))


@field
def kmer_spectrum(size: int) -> Program:
    def run(bases: Any) -> Any:
        codes = sum(bases[i : len(bases) - 7 + i].astype(jnp.int32) << 2 * i for i in range(8))
        return jnp.zeros(4**8, jnp.int32).at[codes].add(1)

    return run, (integers(4, 20_000 * size, dtype=np.uint8),)


@field
def matched_filter(size: int) -> Program:
    return lambda signal, pulse: jnp.convolve(signal, pulse), (f32(300 * size), f32(30 * size))


@field
def equaliser(size: int) -> Program:
    def run(samples: Any) -> Any:
        def step(state: Any, x: Any) -> Any:
            y = 0.2 * x + state[0]
            return (0.4 * x + 0.6 * y + state[1], 0.2 * x - 0.3 * y), y

        return lax.scan(step, (jnp.zeros(len(samples), jnp.float32),) * 2, samples.T)[1].T

    return run, (f32(2 * size, 4000),)


@field
def ray_tracer(size: int) -> Program:
    def run(rays: Any, centres: Any) -> Any:
        rays = rays / jnp.linalg.norm(rays, axis=1, keepdims=True)
        along = rays @ centres.T
        gap = along**2 - jnp.sum(centres**2, 1) + 1
        distance = jnp.where(gap > 0, along - jnp.sqrt(jnp.abs(gap)), 1e9)
        normal = rays * distance.min(1, keepdims=True) - centres[distance.argmin(1)]
        return jnp.clip(normal @ jnp.ones(3), 0, 1)

    return run, (f64(1000 * size, 3), f64(24, 3, scale=4))


@field
def thumbnail(size: int) -> Program:
    side = 40 * int(size**0.5 + 1)
    return lambda x: jax.image.resize(x, (side * 3 // 4, side * 3 // 4, 3), "cubic"), (f32(2 * side, 2 * side, 3),)


@field
def shallow_water(size: int) -> Program:
    def step(_: Any, state: Any) -> Any:
        h, u, v = state
        u = u.at[1:-1].add(-0.1 * jnp.diff(h, axis=0))
        v = v.at[:, 1:-1].add(-0.1 * jnp.diff(h, axis=1))
        return h - 0.1 * (jnp.diff(u, axis=0) + jnp.diff(v, axis=1)), u, v

    side = 30 * int(size**0.5 + 1)
    return lambda *state: lax.fori_loop(0, 40, step, state), (f32(side, side), f32(side + 1, side), f32(side, side + 1))


@field
def ewald_sum(size: int) -> Program:
    def energy(x: Any, charge: Any, waves: Any) -> Any:
        factor = jnp.exp(1j * (waves @ x.T)) @ charge
        return jnp.sum(jnp.abs(factor) ** 2 * jnp.exp(-jnp.sum(waves**2, 1)))

    return jax.grad(energy), (f64(20 * size, 3), f64(20 * size), f64(300, 3))


@field
def bootstrap(size: int) -> Program:
    def run(seed: Any, x: Any) -> Any:
        means = x[jax.random.randint(seed, (20 * size, len(x)), 0, len(x), jnp.int32)].mean(1)
        return jnp.percentile(means, jnp.array([2.5, 97.5]))

    return run, (key(), f64(500))


@field
def gaussian_mixture(size: int) -> Program:
    def run(x: Any, means: Any) -> Any:
        def step(_: Any, state: Any) -> Any:
            means, spreads = state
            share = jax.nn.softmax(-jnp.sum((x[:, None] - means) ** 2 / spreads + jnp.log(spreads), -1) / 2)
            total = share.sum(0)[:, None]
            means = share.T @ x / total
            return means, share.T @ x**2 / total - means**2 + 0.01

        return lax.fori_loop(0, 10, step, (means, jnp.ones_like(means)))

    return run, (f64(200 * size, 6), f64(5, 6))


@field
def decision_forest(size: int) -> Program:
    def tree(feature: Any, threshold: Any, x: Any) -> Any:
        node = lax.fori_loop(0, 9, lambda _, n: 2 * n + 1 + (x[feature[n]] > threshold[n]), jnp.int32(0))
        return threshold[node]

    def run(features: Any, thresholds: Any, rows: Any) -> Any:
        return jax.vmap(lambda x: jax.vmap(tree, (0, 0, None))(features, thresholds, x).mean())(rows)

    return run, (integers(20, 50, 1023), f32(50, 1023), f32(30 * size, 20))


@field
def riccati(size: int) -> Program:
    def run(a: Any, b: Any) -> Any:
        def step(cost: Any, _: Any) -> Any:
            gain = jnp.linalg.solve(jnp.eye(b.shape[1]) + b.T @ cost @ b, b.T @ cost @ a)
            return jnp.eye(len(a)) + a.T @ cost @ (a - b @ gain), gain

        return lax.scan(step, jnp.eye(len(a)), length=100)[1]

    states = 4 * int(size**0.5 + 1)
    return run, (f64(states, states, scale=0.8 * states**-0.5), f64(states, states // 4))


@field
def page_rank(size: int) -> Program:
    def run(sources: Any, targets: Any) -> Any:
        count = 500 * size
        degree = jnp.zeros(count, jnp.float32).at[sources].add(1)

        def step(_: Any, rank: Any) -> Any:
            return 0.15 + 0.85 * jax.ops.segment_sum((rank / degree)[sources], targets, count)

        return lax.fori_loop(0, 10, step, jnp.ones(count, jnp.float32))

    return run, (integers(500 * size, 5000 * size), integers(500 * size, 5000 * size))


@field
def shortest_paths(size: int) -> Program:
    def run(cost: Any) -> Any:
        return lax.fori_loop(0, len(cost), lambda k, d: jnp.minimum(d, d[:, k, None] + d[k]), cost)

    side = 30 * int(size**0.5 + 1)
    return run, (np.abs(f32(side, side)),)


@field
def stream_cipher(size: int) -> Program:
    def rounds(_: Any, rows: Any) -> Any:
        a, b, c, d = rows
        for turns in (16, 12), (8, 7):
            a += b
            d = (d ^ a) << turns[0] | (d ^ a) >> 32 - turns[0]
            c += d
            b = (b ^ c) << turns[1] | (b ^ c) >> 32 - turns[1]
        return a, jnp.roll(b, -1), jnp.roll(c, -2), jnp.roll(d, -3)

    def block(words: Any) -> Any:
        return words + jnp.stack(lax.fori_loop(0, 20, rounds, tuple(words)))

    return jax.vmap(block), (integers(2**32, 200 * size, 4, 4, dtype=np.uint32),)


@field
def simplex_projection(size: int) -> Program:
    def project(x: Any) -> Any:
        falling = -jnp.sort(-x)
        return jnp.maximum(x - jnp.max((jnp.cumsum(falling) - 1) / jnp.arange(1, len(x) + 1, dtype=x.dtype)), 0)

    return jax.vmap(project), (f32(40 * size, 50),)


@field
def implicit_diffusion(size: int) -> Program:
    def sweep(u: Any) -> Any:
        side = jnp.full(len(u), -0.5)
        return lax.linalg.tridiagonal_solve(side.at[0].set(0), jnp.full(len(u), 2.0), side.at[-1].set(0), u).T

    side = 30 * int(size**0.5 + 1)
    return lambda u: lax.fori_loop(0, 10, lambda _, u: sweep(u), u), (f64(side, side),)


@field
def spiking_network(size: int) -> Program:
    def run(weights: Any, currents: Any) -> Any:
        def step(state: Any, current: Any) -> Any:
            voltage = 0.9 * state[0] + current + state[1] @ weights
            spikes = voltage > 1
            return (jnp.where(spikes, 0, voltage), spikes.astype(voltage.dtype)), spikes

        return lax.scan(step, (jnp.zeros(len(weights)),) * 2, currents)[1].sum(0)

    cells = 40 * int(size**0.5 + 1)
    return run, (f64(cells, cells, scale=0.02), f64(300, cells))


@field
def box_overlaps(size: int) -> Program:
    def run(corners: Any, sides: Any) -> Any:
        low, high = corners, corners + sides
        shared = jnp.clip(jnp.minimum(high[:, None], high) - jnp.maximum(low[:, None], low), 0).prod(-1)
        overlap = shared / (sides.prod(1)[:, None] + sides.prod(1) - shared)
        return jnp.triu(overlap, 1).max(0) < 0.5

    boxes = 100 * int(size**0.5 + 1)
    return run, (f32(boxes, 2, scale=5), 1 + np.abs(f32(boxes, 2)))


@field
def recommender(size: int) -> Program:
    def loss(tables: Any, users: Any, items: Any, ratings: Any) -> Any:
        return jnp.mean((jnp.sum(tables[0][users] * tables[1][items], 1) - ratings) ** 2)

    count = 1000 * size
    tables = f32(100 * size, 24), f32(50 * size, 24)
    return jax.grad(loss), (tables, integers(100 * size, count), integers(50 * size, count), f32(count))
