"""One pass, or a few, over large arrays."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .common import Program, bf16, f32, f64, integers, workload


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


@workload
def rms_norm_bf16() -> Program:
    def run(x: Any, gain: Any) -> Any:
        wide = x.astype(jnp.float32)
        return (wide * lax.rsqrt(jnp.mean(wide * wide, -1, keepdims=True) + 1e-6)).astype(x.dtype) * gain

    return run, (bf16(3001, 1000), bf16(1000))


@workload
def log_softmax_short_rows() -> Program:
    return jax.nn.log_softmax, (f32(200_000, 10),)


@workload
def softmax_columns_f64() -> Program:
    return lambda x: jax.nn.softmax(x, 0), (f64(1001, 1531),)


@workload
def cross_entropy() -> Program:
    return lambda x, labels: jnp.mean(jax.nn.logsumexp(x, 1) - x[jnp.arange(len(x)), labels]), (
        f32(64, 50_257),
        integers(50_257, 64),
    )


@workload
def batch_norm_channels_first() -> Program:
    return lambda x: jax.nn.relu(jax.nn.standardize(x, (0, 2, 3), algorithm="stable")), (f32(32, 48, 45, 45),)


def max_pool(x: jax.Array, window: tuple[int, ...], strides: tuple[int, ...]) -> jax.Array:
    return lax.reduce_window(x, -np.inf, lax.max, window, strides, "SAME")


@workload
def pooling_channels_last() -> Program:
    return lambda x: max_pool(x, (1, 3, 3, 1), (1, 2, 2, 1)), (f32(8, 112, 112, 32),)


@workload
def pooling_channels_first() -> Program:
    return lambda x: max_pool(x, (1, 1, 3, 3), (1, 1, 2, 2)), (f32(8, 32, 112, 112),)


@workload
def pooling_gradient() -> Program:
    return jax.grad(lambda x: jnp.sum(max_pool(x, (1, 2, 2, 1), (1, 2, 2, 1)) ** 2)), (f32(8, 64, 64, 32),)


@workload
def cross_products() -> Program:
    def run(a: Any, b: Any) -> Any:
        normal = jnp.cross(a, b)
        return normal / jnp.linalg.norm(normal, axis=1, keepdims=True)

    return run, (f32(500_001, 3), f32(500_001, 3))


@workload
def square_transpose() -> Program:
    return lambda x: x + x.T, (f32(2048, 2048),)


@workload
def transpose_f64() -> Program:
    return lambda x: x.T, (f64(1201, 1499),)


@workload
def extremes() -> Program:
    return lambda x: (x.sum(), x.max(), x.argmax()), (f32(3_000_017),)


@workload
def rotary_embedding() -> Program:
    def run(x: Any, angles: Any) -> Any:
        even, odd, cos, sin = x[..., ::2], x[..., 1::2], jnp.cos(angles)[:, None], jnp.sin(angles)[:, None]
        return jnp.stack([even * cos - odd * sin, even * sin + odd * cos], -1).reshape(x.shape)

    return run, (f32(8, 512, 12, 64), f32(512, 32))


@workload
def running_sum_down() -> Program:
    return lambda x: jnp.cumsum(x, 0), (f32(2000, 1001),)


@workload
def image_normalisation() -> Program:
    return lambda x, mean: (x.astype(jnp.float32) / 255 - mean).transpose(0, 3, 1, 2), (
        integers(256, 16, 224, 224, 3).astype(np.uint8),
        f32(3),
    )
