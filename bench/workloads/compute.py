"""Arithmetic on arrays that stay in cache: narrow types, special functions, samplers."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import special

from .arrays import layer_norm
from .common import Program, bf16, f32, f64, integers, key, norm, pixels, workload


@workload
def batched_lorenz() -> Program:
    def slope(x: Any, y: Any, z: Any) -> Any:
        return 10 * (y - x), x * (14 - z) - y, x * y - 8 / 3 * z

    def step(_: Any, s: Any) -> Any:
        middle = tuple(a + 5e-4 * k for a, k in zip(s, slope(*s)))
        return tuple(a + 1e-3 * k for a, k in zip(s, slope(*middle)))

    return lambda *s: lax.fori_loop(0, 500, step, s), (f32(4096), f32(4096), f32(4096))


@workload
def chebyshev_f64() -> Program:
    def run(x: Any, c: Any) -> Any:
        b, previous = jnp.zeros_like(x), jnp.zeros_like(x)
        for i in range(24):
            b, previous = c[i] + 2 * x * b - previous, b
        return b

    return run, (np.tanh(f64(400_000)), f64(24))


@workload
def lennard_jones() -> Program:
    def energy(x: Any) -> Any:
        offset = x[:, None] - x
        inverse = 1 / (jnp.sum((offset - 4 * jnp.round(offset / 4)) ** 2, -1) + 1)
        return jnp.sum(inverse**6 - inverse**3)

    return jax.grad(energy), (f32(1000, 3),)


@workload
def distances_l1() -> Program:
    return lambda a, b: jnp.abs(a[:, None] - b).sum(-1), (f32(600, 96), f32(700, 96))


@workload
def adam_f16() -> Program:
    def run(p: Any, g: Any, m: Any, v: Any) -> Any:
        m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g * g
        return p - 0.01 * m / (jnp.sqrt(v) + 0.1), m, v

    return run, tuple(np.abs(f32(1_000_000)).astype(np.float16) for _ in range(4))


@workload
def norm_and_gelu_bf16() -> Program:
    return lambda x, g: jax.nn.gelu(norm(x) * g), (f32(512, 1024).astype(jnp.bfloat16), f32(1024).astype(jnp.bfloat16))


@workload
def sharpen_u8() -> Program:
    def run(image: Any) -> Any:
        x = image.astype(jnp.int16)
        edges = 5 * x[1:-1, 1:-1] - x[:-2, 1:-1] - x[2:, 1:-1] - x[1:-1, :-2] - x[1:-1, 2:]
        return jnp.clip(edges, 0, 255).astype(jnp.uint8)

    return run, (integers(256, 1080, 1920, dtype=np.uint8),)


@workload
def hamming_distances() -> Program:
    return lambda a, b: lax.population_count(a[:, None] ^ b).sum(-1, dtype=jnp.uint32), (
        integers(2**32, 500, 32, dtype=np.uint32),
        integers(2**32, 1000, 32, dtype=np.uint32),
    )


@workload
def dropout_mask() -> Program:
    return lambda k, x: jnp.where(jax.random.uniform(k, x.shape, x.dtype) < 0.9, x / 0.9, 0), (key(), f32(512, 2048))


@workload
def gamma_likelihood() -> Program:
    def likelihood(a: Any, x: Any) -> Any:
        return jnp.sum((a - 1) * jnp.log(x) - x - special.gammaln(a))

    return jax.value_and_grad(likelihood), (np.abs(f64(200_000)) + 0.5, np.abs(f64(200_000)) + 0.1)


@workload
def gamma_sampler() -> Program:
    return lambda k, a: jax.random.gamma(k, a), (key(), np.abs(f64(20_000)) + 0.5)


@workload
def complex_phases() -> Program:
    return lambda z, t: z * jnp.exp(1j * t) / (1 + jnp.abs(z) ** 2), ((f32(500_000) + 1j * f32(500_000)), f32(500_000))


@workload
def layer_norm_bf16() -> Program:
    """Unlike `arrays/rms_norm_bf16`, this rounds after every operation."""
    run, arguments = layer_norm()
    return run, tuple(argument.astype(jnp.bfloat16) for argument in arguments)


@workload
def swiglu_bf16() -> Program:
    return lambda a, b: jax.nn.silu(a) * b, (bf16(1000, 2731), bf16(1000, 2731))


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
def polynomial_f64() -> Program:
    return lambda x: jnp.polyval(jnp.arange(1.0, 18), x), (f64(2_000_001),)


@workload
def alpha_blending_u8() -> Program:
    def run(top: Any, bottom: Any, alpha: Any) -> Any:
        return ((top.astype(jnp.uint16) * alpha + bottom.astype(jnp.uint16) * (255 - alpha)) // 255).astype(jnp.uint8)

    return run, (pixels(1080, 1001, 3), pixels(1080, 1001, 3), pixels(1080, 1001, 1))
