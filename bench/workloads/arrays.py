"""One pass, or a few, over large arrays."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .common import Program, f32, f64, integers, workload


@workload
def gelu() -> Program:
    return lambda x, bias: jax.nn.gelu(x + bias), (f32(1024, 3072), f32(3072))


@workload
def softmax() -> Program:
    return jax.nn.softmax, (f32(12, 512, 512),)


@workload
def layer_norm() -> Program:
    return lambda x, gain, bias: jax.nn.standardize(x, algorithm="stable") * gain + bias, (
        f32(4096, 768),
        f32(768),
        f32(768),
    )


@workload
def adam() -> Program:
    def run(weights: Any, gradient: Any, mean: Any, square: Any) -> Any:
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        return weights - 1e-3 * mean / (jnp.sqrt(square) + 1e-8), mean, square

    return run, (f32(3_000_000), f32(3_000_000), f32(3_000_000), 1 + f32(3_000_000) ** 2)


@workload
def smoothness_gradient() -> Program:
    return jax.grad(lambda x: sum(jnp.sum(jnp.diff(x, axis=a) ** 2) for a in range(3))), (f32(160, 160, 160),)


@workload
def heat_equation() -> Program:
    def step(_: Any, u: Any) -> Any:
        return u.at[1:-1, 1:-1].add(0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]))

    return lambda u: lax.fori_loop(0, 50, step, u), (f64(384, 384),)


@workload
def gravity() -> Program:
    def run(position: Any, mass: Any) -> Any:
        offset = position[None] - position[:, None]
        return jnp.sum(offset * (mass * lax.rsqrt(jnp.sum(offset**2, -1) + 0.01) ** 3)[..., None], 1)

    return run, (f32(1500, 3), np.abs(f32(1500)))


@workload
def column_statistics() -> Program:
    return lambda x: (x.mean(0), x.var(0), x.max(0), x.argmin(1)), (f32(4096, 1000),)


@workload
def transpose() -> Program:
    return lambda x: x.transpose(0, 2, 3, 1) * 2, (f32(16, 64, 56, 56),)


@workload
def running_sum() -> Program:
    return lambda x: jnp.cumsum(x, 1), (f64(64, 20_000),)


@workload
def sort_and_top_k() -> Program:
    return lambda x, y: (jnp.argsort(x), lax.top_k(y, 40)), (f32(200_000), f32(16, 50_000))


@workload
def graph_messages() -> Program:
    def run(nodes: Any, senders: Any, receivers: Any) -> Any:
        return jax.ops.segment_sum(jax.nn.relu(nodes[senders] - nodes[receivers]), receivers, len(nodes))

    return run, (f32(20_000, 32), *integers(20_000, 2, 150_000))


@workload
def random_normal() -> Program:
    return lambda seed: jax.random.normal(jax.random.key(seed), (1_000_000,), jnp.float32), (np.uint32(1),)


@workload
def spectrogram() -> Program:
    return lambda x, window: jnp.abs(jnp.fft.rfft(x * window)), (f32(2000, 1024), f32(1024))
