"""Further passes over large arrays: odd sizes, short inner axes, and narrow and wide types."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .arrays import layer_norm
from .common import Program, bf16, f32, f64, integers, pixels, workload


@workload
def rms_norm_bf16() -> Program:
    def run(x: Any, gain: Any) -> Any:
        wide = x.astype(jnp.float32)
        return (wide * lax.rsqrt(jnp.mean(wide * wide, -1, keepdims=True) + 1e-6)).astype(x.dtype) * gain

    return run, (bf16(3001, 1000), bf16(1000))


@workload
def layer_norm_bf16() -> Program:
    """Unlike `rms_norm_bf16`, this rounds after every operation."""
    run, arguments = layer_norm()
    return run, tuple(argument.astype(jnp.bfloat16) for argument in arguments)


@workload
def swiglu_bf16() -> Program:
    return lambda a, b: jax.nn.silu(a) * b, (bf16(1000, 2731), bf16(1000, 2731))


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
def nearest_centre() -> Program:
    return lambda x, centres: jnp.sum((x[:, None] - centres) ** 2, -1).argmin(1), (f32(20_000, 13), f32(30, 13))


@workload
def black_scholes() -> Program:
    def run(spot: Any, years: Any) -> Any:
        spread = 0.3 * jnp.sqrt(years)
        d = (jnp.log(spot) + 0.065 * years) / spread
        return spot * jax.scipy.special.ndtr(d) - jnp.exp(-0.02 * years) * jax.scipy.special.ndtr(d - spread)

    return run, (np.exp(f64(700_001, scale=0.2)), 0.1 + np.abs(f64(700_001)))


@workload
def histogram() -> Program:
    return lambda x: jnp.bincount(jnp.clip(x * 30 + 128, 0, 255).astype(jnp.int32), length=256), (f32(2_000_000),)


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


@workload
def mandelbrot() -> Program:
    def run(re: Any, im: Any) -> Any:
        def step(_: Any, state: Any) -> Any:
            x, y, count = state
            inside = x * x + y * y < 4
            return jnp.where(inside, x * x - y * y + re, x), jnp.where(inside, 2 * x * y + im, y), count + inside

        return lax.fori_loop(0, 30, step, (re, im, jnp.zeros(re.shape, jnp.int32)))[2]

    return run, (f64(400, 400), f64(400, 400))


@workload
def floor_division() -> Program:
    return lambda x: (x // 7, x % 1000), (integers(1 << 30, 2_000_001),)


@workload
def bilinear_sampling() -> Program:
    def run(image: Any, rows: Any, columns: Any) -> Any:
        return jax.scipy.ndimage.map_coordinates(image, [rows, columns], 1, mode="nearest")

    return run, (f32(501, 501), abs(f32(700, 701, scale=150)), abs(f32(700, 701, scale=150)))


@workload
def polynomial_f64() -> Program:
    return lambda x: jnp.polyval(jnp.arange(1.0, 18), x), (f64(2_000_001),)


@workload
def alpha_blending_u8() -> Program:
    def run(top: Any, bottom: Any, alpha: Any) -> Any:
        return ((top.astype(jnp.uint16) * alpha + bottom.astype(jnp.uint16) * (255 - alpha)) // 255).astype(jnp.uint8)

    return run, (pixels(1080, 1001, 3), pixels(1080, 1001, 3), pixels(1080, 1001, 1))
