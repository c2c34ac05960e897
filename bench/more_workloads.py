"""Further programs of the same kinds, with the sizes and types that the first set leaves out."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import workloads
from workloads import Program, f32, f64, workload


def integers(limit: int, *shape: int) -> np.ndarray:
    return workloads.rng.integers(0, limit, shape, np.int32)


def bf16(*shape: int, scale: float = 1.0) -> np.ndarray:
    return f32(*shape, scale=scale).astype(jnp.bfloat16)


@workload("more_loops")
def implicit_euler() -> Program:
    def run(a: Any, start: Any) -> Any:
        def step(y: Any, _: Any) -> Any:
            y = jnp.linalg.solve(jnp.eye(5) - 0.01 * (a - jnp.diag(y * y)), y + 0.01)
            return y, y

        return lax.scan(step, start, length=5000)[1]

    return run, (f64(5, 5, scale=0.3), f64(5))


@workload("more_loops")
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


@workload("more_loops")
def q_learning() -> Program:
    def run(moves: Any, rewards: Any, actions: Any) -> Any:
        def step(state: Any, action: Any) -> Any:
            table, place = state
            after = moves[place, action]
            error = rewards[place, action] + 0.9 * table[after].max() - table[place, action]
            return (table.at[place, action].add(0.1 * error), after), None

        return lax.scan(step, (jnp.zeros((500, 6), jnp.float32), np.int32(0)), actions)[0][0]

    return run, (integers(500, 500, 6), f32(500, 6), integers(6, 100_000))


@workload("more_loops")
def planets() -> Program:
    def run(position: Any, velocity: Any, mass: Any) -> Any:
        def step(_: Any, state: Any) -> Any:
            offset = state[0][None] - state[0][:, None]
            pull = jnp.sum(offset * (mass / (jnp.sum(offset**2, -1) + 1) ** 1.5)[..., None], 1)
            velocity = state[1] + 1e-4 * pull
            return state[0] + 1e-4 * velocity, velocity

        return lax.fori_loop(0, 10_000, step, (position, velocity))

    return run, (f64(7, 3), f64(7, 3), np.abs(f64(7)))


@workload("more_loops")
def lorenz_96() -> Program:
    def run(start: Any) -> Any:
        def slope(x: Any) -> Any:
            return (jnp.roll(x, -1) - jnp.roll(x, 2)) * jnp.roll(x, 1) - x + 2

        def step(x: Any, _: Any) -> Any:
            x = x + 0.001 * slope(x + 0.0005 * slope(x))
            return x, x[0]

        return lax.scan(step, start, length=20_000)[1]

    return run, (f32(41),)


@workload("more_loops")
def hidden_markov() -> Program:
    def run(transitions: Any, emissions: Any) -> Any:
        def step(score: Any, emission: Any) -> Any:
            score = jax.nn.logsumexp(score[:, None] + transitions, 0) + emission
            return score - score.max(), score.max()

        return lax.scan(step, jnp.zeros(9, jnp.float32), emissions)[1]

    return run, (f32(9, 9), f32(10_000, 9))


@workload("more_loops")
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


@workload("more_loops")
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


@workload("more_loops")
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


@workload("more_arrays")
def rms_norm_bf16() -> Program:
    def run(x: Any, gain: Any) -> Any:
        wide = x.astype(jnp.float32)
        return (wide * lax.rsqrt(jnp.mean(wide * wide, -1, keepdims=True) + 1e-6)).astype(x.dtype) * gain

    return run, (bf16(3001, 1000), bf16(1000))


@workload("more_arrays")
def swiglu_bf16() -> Program:
    return lambda a, b: jax.nn.silu(a) * b, (bf16(1000, 2731), bf16(1000, 2731))


@workload("more_arrays")
def log_softmax_short_rows() -> Program:
    return jax.nn.log_softmax, (f32(200_000, 10),)


@workload("more_arrays")
def softmax_columns_f64() -> Program:
    return lambda x: jax.nn.softmax(x, 0), (f64(1001, 1531),)


@workload("more_arrays")
def cross_entropy() -> Program:
    return lambda x, labels: jnp.mean(jax.nn.logsumexp(x, 1) - x[jnp.arange(len(x)), labels]), (
        f32(64, 50_257),
        integers(50_257, 64),
    )


@workload("more_arrays")
def batch_norm_channels_first() -> Program:
    return lambda x: jax.nn.relu(jax.nn.standardize(x, (0, 2, 3), algorithm="stable")), (f32(32, 48, 45, 45),)


def max_pool(x: jax.Array, window: tuple[int, ...], strides: tuple[int, ...]) -> jax.Array:
    return lax.reduce_window(x, -np.inf, lax.max, window, strides, "SAME")


@workload("more_arrays")
def pooling_channels_last() -> Program:
    return lambda x: max_pool(x, (1, 3, 3, 1), (1, 2, 2, 1)), (f32(8, 112, 112, 32),)


@workload("more_arrays")
def pooling_channels_first() -> Program:
    return lambda x: max_pool(x, (1, 1, 3, 3), (1, 1, 2, 2)), (f32(8, 32, 112, 112),)


@workload("more_arrays")
def pooling_gradient() -> Program:
    return jax.grad(lambda x: jnp.sum(max_pool(x, (1, 2, 2, 1), (1, 2, 2, 1)) ** 2)), (f32(8, 64, 64, 32),)


@workload("more_arrays")
def wave_equation_rolled() -> Program:
    def step(_: Any, state: Any) -> Any:
        u, before = state
        around = sum(jnp.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))
        return 2 * u - before + 0.1 * (around - 4 * u), u

    return lambda u: lax.fori_loop(0, 30, step, (u, u))[0], (f32(501, 503),)


@workload("more_arrays")
def game_of_life() -> Program:
    def step(_: Any, cells: Any) -> Any:
        count = sum(jnp.roll(cells, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1))
        return ((count == 3) | ((count == 4) & (cells == 1))).astype(jnp.uint8)

    return lambda cells: lax.fori_loop(0, 10, step, cells), (integers(2, 700, 700).astype(np.uint8),)


@workload("more_arrays")
def cross_products() -> Program:
    def run(a: Any, b: Any) -> Any:
        normal = jnp.cross(a, b)
        return normal / jnp.linalg.norm(normal, axis=1, keepdims=True)

    return run, (f32(500_001, 3), f32(500_001, 3))


@workload("more_arrays")
def square_transpose() -> Program:
    return lambda x: x + x.T, (f32(2048, 2048),)


@workload("more_arrays")
def transpose_f64() -> Program:
    return lambda x: x.T, (f64(1201, 1499),)


@workload("more_arrays")
def nearest_centre() -> Program:
    return lambda x, centres: jnp.sum((x[:, None] - centres) ** 2, -1).argmin(1), (f32(20_000, 13), f32(30, 13))


@workload("more_arrays")
def black_scholes() -> Program:
    def run(spot: Any, years: Any) -> Any:
        spread = 0.3 * jnp.sqrt(years)
        d = (jnp.log(spot) + 0.065 * years) / spread
        return spot * jax.scipy.special.ndtr(d) - jnp.exp(-0.02 * years) * jax.scipy.special.ndtr(d - spread)

    return run, (np.exp(f64(700_001, scale=0.2)), 0.1 + np.abs(f64(700_001)))


@workload("more_arrays")
def histogram() -> Program:
    return lambda x: jnp.bincount(jnp.clip(x * 30 + 128, 0, 255).astype(jnp.int32), length=256), (f32(2_000_000),)


@workload("more_arrays")
def extremes() -> Program:
    return lambda x: (x.sum(), x.max(), x.argmax()), (f32(3_000_017),)


@workload("more_arrays")
def rotary_embedding() -> Program:
    def run(x: Any, angles: Any) -> Any:
        even, odd, cos, sin = x[..., ::2], x[..., 1::2], jnp.cos(angles)[:, None], jnp.sin(angles)[:, None]
        return jnp.stack([even * cos - odd * sin, even * sin + odd * cos], -1).reshape(x.shape)

    return run, (f32(8, 512, 12, 64), f32(512, 32))


@workload("more_arrays")
def running_sum_down() -> Program:
    return lambda x: jnp.cumsum(x, 0), (f32(2000, 1001),)


@workload("more_arrays")
def image_normalisation() -> Program:
    return lambda x, mean: (x.astype(jnp.float32) / 255 - mean).transpose(0, 3, 1, 2), (
        integers(256, 16, 224, 224, 3).astype(np.uint8),
        f32(3),
    )


@workload("more_arrays")
def mandelbrot() -> Program:
    def run(re: Any, im: Any) -> Any:
        def step(_: Any, state: Any) -> Any:
            x, y, count = state
            inside = x * x + y * y < 4
            return jnp.where(inside, x * x - y * y + re, x), jnp.where(inside, 2 * x * y + im, y), count + inside

        return lax.fori_loop(0, 30, step, (re, im, jnp.zeros(re.shape, jnp.int32)))[2]

    return run, (f64(400, 400), f64(400, 400))


@workload("more_models")
def matmul_f64_transposed() -> Program:
    return lambda a, b: a.T @ b.T, (f64(701, 603), f64(655, 701))


@workload("more_models")
def perceptron_bf16() -> Program:
    return lambda x, up, down: jax.nn.relu(x @ up) @ down, (
        bf16(256, 768),
        bf16(768, 3072, scale=0.03),
        bf16(3072, 768, scale=0.02),
    )


@workload("more_models")
def decode_bf16() -> Program:
    return lambda x, up, down: jax.nn.relu(x @ up) @ down, (
        bf16(1, 1024),
        bf16(1024, 4096, scale=0.03),
        bf16(4096, 1024, scale=0.02),
    )


@workload("more_models")
def scanned_layers() -> Program:
    return lambda x, weights: lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, weights)[0], (
        f32(16, 512),
        f32(24, 512, 512, scale=0.04),
    )


@workload("more_models")
def recurrent_training() -> Program:
    def loss(weights: Any, inputs: Any) -> Any:
        def step(hidden: Any, x: Any) -> Any:
            hidden = jnp.tanh(jnp.concatenate([x, hidden], 1) @ weights)
            return hidden, hidden

        return jnp.mean(lax.scan(step, jnp.zeros((32, 128), jnp.float32), inputs)[1] ** 2)

    return jax.grad(loss), (f32(192, 128, scale=0.07), f32(100, 32, 64))


@workload("more_models")
def batched_small_products() -> Program:
    return jnp.matmul, (f32(100_000, 3, 3), f32(100_000, 3, 3))


@workload("more_models")
def separable_convolution_training() -> Program:
    def loss(kernels: Any, x: Any) -> Any:
        for depthwise, pointwise in kernels:
            x = lax.conv_general_dilated(x, depthwise, (1, 1), "SAME", feature_group_count=x.shape[1])
            x = jax.nn.silu(lax.conv_general_dilated(x, pointwise, (1, 1), "SAME"))
        return jnp.mean(x**2)

    return workloads.descend(loss), (
        [(f32(32, 1, 3, 3, scale=0.3), f32(32, 32, 1, 1, scale=0.2)) for _ in range(2)],
        f32(8, 32, 28, 28),
    )


@workload("more_models")
def convolution_channels_first() -> Program:
    def run(kernels: Any, x: Any) -> Any:
        for kernel in kernels:
            x = jax.nn.relu(lax.conv_general_dilated(x, kernel, (1, 1), "SAME"))
        return x

    return run, ([f32(64, 64, 3, 3, scale=0.05) for _ in range(3)], f32(2, 64, 56, 56))


def pixels(*shape: int) -> np.ndarray:
    return workloads.rng.integers(0, 256, shape, np.uint8)


@workload("more_arrays")
def floor_division() -> Program:
    return lambda x: (x // 7, x % 1000), (integers(1 << 30, 2_000_001),)


@workload("more_arrays")
def bilinear_sampling() -> Program:
    def run(image: Any, rows: Any, columns: Any) -> Any:
        return jax.scipy.ndimage.map_coordinates(image, [rows, columns], 1, mode="nearest")

    return run, (f32(501, 501), abs(f32(700, 701, scale=150)), abs(f32(700, 701, scale=150)))


@workload("more_arrays")
def polynomial_f64() -> Program:
    return lambda x: jnp.polyval(jnp.arange(1.0, 18), x), (f64(2_000_001),)


@workload("more_arrays")
def alpha_blending_u8() -> Program:
    def run(top: Any, bottom: Any, alpha: Any) -> Any:
        return ((top.astype(jnp.uint16) * alpha + bottom.astype(jnp.uint16) * (255 - alpha)) // 255).astype(jnp.uint8)

    return run, (pixels(1080, 1001, 3), pixels(1080, 1001, 3), pixels(1080, 1001, 1))


@workload("more_models")
def matmul_int8() -> Program:
    weights: np.ndarray = pixels(512, 512).view(np.int8)
    return lambda x, w: jnp.dot(x, w, preferred_element_type=jnp.int32), (pixels(256, 512).view(np.int8), weights)
