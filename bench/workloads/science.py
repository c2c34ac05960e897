"""Whole steps of simulations."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .common import Program, f32, integers, workload


@workload
def lattice_boltzmann() -> Program:
    moves = np.array([(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)], np.float32)
    weights = np.array([1, 4, 1, 4, 16, 4, 1, 4, 1], np.float32) / 36

    def step(_: Any, f: Any) -> Any:
        density = f.sum(-1, keepdims=True)
        velocity = f @ moves / density
        along = velocity @ moves.T
        f += weights * density * (1 + 3 * along + 4.5 * along**2 - 1.5 * jnp.sum(velocity**2, -1, keepdims=True)) - f
        return jnp.stack([jnp.roll(f[..., q], tuple(map(int, moves[q])), (0, 1)) for q in range(9)], -1)

    return lambda f: lax.fori_loop(0, 10, step, f), (weights + f32(200, 200, 9, scale=1e-3),)


@workload
def weno_burgers() -> Program:
    def step(_: Any, u: Any) -> Any:
        a, b, c, d, e = (jnp.roll(u * u / 2, shift) for shift in (2, 1, 0, -1, -2))
        roughness = (
            13 * (a - 2 * b + c) ** 2 + 3 * (a - 4 * b + 3 * c) ** 2,
            13 * (b - 2 * c + d) ** 2 + 3 * (b - d) ** 2,
            13 * (c - 2 * d + e) ** 2 + 3 * (3 * c - 4 * d + e) ** 2,
        )
        w = [g / (1e-3 + r) ** 2 for g, r in zip((0.1, 0.6, 0.3), roughness)]
        flux = (w[0] * (2 * a - 7 * b + 11 * c) + w[1] * (5 * c + 2 * d - b) + w[2] * (2 * c + 5 * d - e)) / (
            6 * sum(w)
        )
        return u - 0.1 * (flux - jnp.roll(flux, 1))

    return lambda u: lax.fori_loop(0, 50, step, u), (2 + np.sin(np.linspace(0, 2 * np.pi, 20_000)),)


@workload
def quantum_circuit() -> Program:
    def run(state: Any, gates: Any) -> Any:
        for i, gate in enumerate(gates):
            pair = (i % 16, (3 * i + 1) % 16)
            state = jnp.moveaxis(jnp.tensordot(gate, state, ((2, 3), pair)), (0, 1), pair)
        return state

    state, gates = f32(*[2] * 16), f32(24, 2, 2, 2, 2, scale=0.35)
    return run, (state + 1j * state[::-1], gates + 1j * gates[::-1])


@workload
def neighbour_forces() -> Program:
    def energy(x: Any, neighbours: Any) -> Any:
        distance = jnp.sqrt(jnp.sum((x[:, None] - x[neighbours]) ** 2, -1) + 0.1)
        return jnp.sum((1 - jnp.exp(1 - distance)) ** 2)

    return jax.grad(energy), (f32(8000, 3), integers(8000, 8000, 48))


@workload
def sinkhorn() -> Program:
    def run(cost: Any) -> Any:
        def step(_: Any, g: Any) -> Any:
            f = -jax.nn.logsumexp(g - cost, 1)
            return -jax.nn.logsumexp(f[:, None] - cost, 0)

        return lax.fori_loop(0, 20, step, jnp.zeros(cost.shape[1], cost.dtype))

    return run, (f32(500, 600) ** 2,)


@workload
def batched_policy_rollout() -> Program:
    def episode(state: Any, first: Any, second: Any) -> Any:
        def step(s: Any, _: Any) -> Any:
            push = jnp.tanh(jnp.tanh(s @ first) @ second)
            spin = 9.8 * jnp.sin(s[2]) - push * jnp.cos(s[2])
            return s + 0.005 * jnp.stack([s[1], push - 0.1 * spin, s[3], spin]), jnp.cos(s[2])

        return lax.scan(step, state, length=100)[1].sum()

    return jax.vmap(episode), (f32(1024, 4, scale=0.1), f32(1024, 4, 16), f32(1024, 16, scale=0.2))


@workload
def physics_informed_gradient() -> Program:
    def net(layers: Any, x: Any) -> Any:
        for w in layers[:-1]:
            x = jnp.tanh(x @ w)
        return x @ layers[-1]

    def loss(layers: Any, points: Any) -> Any:
        return jnp.mean(jax.vmap(lambda x: jnp.trace(jax.hessian(net, 1)(layers, x)) - 1)(points) ** 2)

    return jax.grad(loss), ([f32(2, 32), f32(32, 32, scale=0.2), f32(32, 32, scale=0.2), f32(32)], f32(2000, 2))


@workload
def logistic_regression_chain() -> Program:
    def run(w: Any, x: Any, y: Any) -> Any:
        slope = jax.grad(lambda w: jnp.sum(jnp.logaddexp(0, -y * (x @ w))))
        return lax.fori_loop(0, 200, lambda _, w: w - 1e-4 * slope(w), w)

    return run, (f32(54), f32(2000, 54), np.sign(f32(2000)))


@workload
def wave_equation_rolled() -> Program:
    def step(_: Any, state: Any) -> Any:
        u, before = state
        around = sum(jnp.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))
        return 2 * u - before + 0.1 * (around - 4 * u), u

    return lambda u: lax.fori_loop(0, 30, step, (u, u))[0], (f32(501, 503),)


@workload
def game_of_life() -> Program:
    def step(_: Any, cells: Any) -> Any:
        count = sum(jnp.roll(cells, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1))
        return ((count == 3) | ((count == 4) & (cells == 1))).astype(jnp.uint8)

    return lambda cells: lax.fori_loop(0, 10, step, cells), (integers(2, 700, 700).astype(np.uint8),)
