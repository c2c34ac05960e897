"""Benchmark programs, written in JAX. Each returns a function and its arguments.

loops    many small operations inside a loop or unrolled: simulation, filtering, sampling
arrays   one pass, or a few, over large arrays
models   networks dominated by matrix products and convolutions
"""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Program = tuple[Callable[..., Any], tuple[Any, ...]]
WORKLOADS: dict[str, Callable[[], Program]] = {}
rng = np.random.default_rng(0)


def workload(group: str) -> Callable[[Callable[[], Program]], Callable[[], Program]]:
    def register(build: Callable[[], Program]) -> Callable[[], Program]:
        WORKLOADS[f"{group}/{build.__name__}"] = build
        return build

    return register


def f32(*shape: int, scale: float = 1.0) -> np.ndarray:
    return np.asarray(scale * rng.standard_normal(shape), np.float32)


def f64(*shape: int, scale: float = 1.0) -> np.ndarray:
    return np.asarray(scale * rng.standard_normal(shape))


@workload("loops")
def kalman_filter() -> Program:
    def run(move: Any, observe: Any, readings: Any) -> Any:
        def step(state: Any, reading: Any) -> Any:
            mean, cov = move @ state[0], move @ state[1] @ move.T + 0.01 * jnp.eye(4)
            s = observe @ cov @ observe.T + 0.1 * jnp.eye(2)
            inverse = jnp.array([[s[1, 1], -s[0, 1]], [-s[1, 0], s[0, 0]]]) / (s[0, 0] * s[1, 1] - s[0, 1] * s[1, 0])
            gain = cov @ observe.T @ inverse
            mean = mean + gain @ (reading - observe @ mean)
            return (mean, cov - gain @ observe @ cov), mean

        return lax.scan(step, (jnp.zeros(4), jnp.eye(4)), readings)[1]

    return run, (0.9 * np.eye(4) + 0.1 * np.eye(4, k=2), np.eye(2, 4), f64(20_000, 2))


@workload("loops")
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


@workload("loops")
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


@workload("loops")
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


@workload("loops")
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


@workload("loops")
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


@workload("loops")
def viterbi() -> Program:
    def run(transitions: Any, emissions: Any, symbols: Any) -> Any:
        def forward(score: Any, symbol: Any) -> Any:
            paths = score[:, None] + transitions
            return paths.max(0) + emissions[:, symbol], paths.argmax(0)

        score, back = lax.scan(forward, jnp.zeros(12), symbols)
        return lax.scan(lambda state, row: (row[state], state), score.argmax(), back, reverse=True)[1]

    return run, (f64(12, 12), f64(12, 30), rng.integers(0, 30, 20_000, np.int32))


@workload("loops")
def lstm() -> Program:
    def run(weights: Any, bias: Any, inputs: Any) -> Any:
        def step(state: Any, x: Any) -> Any:
            i, f, g, o = jnp.split(jnp.concatenate([x, state[0]]) @ weights + bias, 4)
            cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            hidden = jax.nn.sigmoid(o) * jnp.tanh(cell)
            return (hidden, cell), hidden

        return lax.scan(step, (jnp.zeros(32, jnp.float32),) * 2, inputs)[1]

    return run, (f32(48, 128, scale=0.1), f32(128), f32(4000, 16))


@workload("arrays")
def gelu() -> Program:
    return lambda x, bias: jax.nn.gelu(x + bias), (f32(1024, 3072), f32(3072))


@workload("arrays")
def softmax() -> Program:
    return jax.nn.softmax, (f32(12, 512, 512),)


@workload("arrays")
def layer_norm() -> Program:
    return lambda x, gain, bias: jax.nn.standardize(x, algorithm="stable") * gain + bias, (
        f32(4096, 768),
        f32(768),
        f32(768),
    )


@workload("arrays")
def adam() -> Program:
    def run(weights: Any, gradient: Any, mean: Any, square: Any) -> Any:
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        return weights - 1e-3 * mean / (jnp.sqrt(square) + 1e-8), mean, square

    return run, (f32(3_000_000), f32(3_000_000), f32(3_000_000), 1 + f32(3_000_000) ** 2)


@workload("arrays")
def smoothness_gradient() -> Program:
    return jax.grad(lambda x: sum(jnp.sum(jnp.diff(x, axis=a) ** 2) for a in range(3))), (f32(160, 160, 160),)


@workload("arrays")
def heat_equation() -> Program:
    def step(_: Any, u: Any) -> Any:
        return u.at[1:-1, 1:-1].add(0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]))

    return lambda u: lax.fori_loop(0, 50, step, u), (f64(384, 384),)


@workload("arrays")
def gravity() -> Program:
    def run(position: Any, mass: Any) -> Any:
        offset = position[None] - position[:, None]
        return jnp.sum(offset * (mass * lax.rsqrt(jnp.sum(offset**2, -1) + 0.01) ** 3)[..., None], 1)

    return run, (f32(1500, 3), np.abs(f32(1500)))


@workload("arrays")
def column_statistics() -> Program:
    return lambda x: (x.mean(0), x.var(0), x.max(0), x.argmin(1)), (f32(4096, 1000),)


@workload("arrays")
def transpose() -> Program:
    return lambda x: x.transpose(0, 2, 3, 1) * 2, (f32(16, 64, 56, 56),)


@workload("arrays")
def running_sum() -> Program:
    return lambda x: jnp.cumsum(x, 1), (f64(64, 20_000),)


@workload("arrays")
def sort_and_top_k() -> Program:
    return lambda x, y: (jnp.argsort(x), lax.top_k(y, 40)), (f32(200_000), f32(16, 50_000))


@workload("arrays")
def graph_messages() -> Program:
    def run(nodes: Any, senders: Any, receivers: Any) -> Any:
        return jax.ops.segment_sum(jax.nn.relu(nodes[senders] - nodes[receivers]), receivers, len(nodes))

    return run, (f32(20_000, 32), *rng.integers(0, 20_000, (2, 150_000), np.int32))


@workload("arrays")
def random_normal() -> Program:
    return lambda seed: jax.random.normal(jax.random.key(seed), (1_000_000,), jnp.float32), (np.uint32(1),)


@workload("arrays")
def spectrogram() -> Program:
    return lambda x, window: jnp.abs(jnp.fft.rfft(x * window)), (f32(2000, 1024), f32(1024))


@workload("models")
def matmul() -> Program:
    return jnp.matmul, (f32(1024, 1024), f32(1024, 1024))


def perceptron_loss(layers: list[tuple[jax.Array, jax.Array]], x: jax.Array, labels: jax.Array) -> jax.Array:
    for weights, bias in layers[:-1]:
        x = jax.nn.relu(x @ weights + bias)
    scores = jax.nn.log_softmax(x @ layers[-1][0] + layers[-1][1])
    return -jnp.take_along_axis(scores, labels[:, None], 1).mean()


def descend(loss: Callable[..., jax.Array]) -> Callable[..., Any]:
    def step(weights: Any, *batch: Any) -> Any:
        value, gradient = jax.value_and_grad(loss)(weights, *batch)
        return value, jax.tree.map(lambda w, g: w - 0.1 * g, weights, gradient)

    return step


@workload("models")
def perceptron_training() -> Program:
    layers = [(f32(a, b, scale=a**-0.5), f32(b, scale=0.1)) for a, b in ((784, 512), (512, 256), (256, 10))]
    return descend(perceptron_loss), (layers, f32(128, 784), rng.integers(0, 10, 128, np.int32))


def transformer_weights(depth: int, width: int, words: int) -> dict[str, Any]:
    sizes = {"qkv": (width, 3 * width), "out": (width, width), "up": (width, 4 * width), "down": (4 * width, width)}
    blocks = [{name: f32(*size, scale=size[0] ** -0.5) for name, size in sizes.items()} for _ in range(depth)]
    return {"words": f32(words, width, scale=0.1), "blocks": blocks}


def transformer(weights: dict[str, Any], tokens: jax.Array, caches: Any = None, at: Any = 0) -> tuple[jax.Array, Any]:
    x, updated = weights["words"][tokens], []
    for i, block in enumerate(weights["blocks"]):
        q, k, v = (part.reshape(len(x), -1, 64) for part in jnp.split(jax.nn.standardize(x) @ block["qkv"], 3, 1))
        if caches:
            k, v = (lax.dynamic_update_slice_in_dim(cache, new, at, 0) for cache, new in zip(caches[i], (k, v)))
            updated.append((k, v))
        visible = jnp.arange(len(k)) <= at + jnp.arange(len(q))[:, None]
        attention = jax.nn.softmax(jnp.where(visible, jnp.einsum("qhd,khd->hqk", q, k) / 8, -jnp.inf))
        x += jnp.einsum("hqk,khd->qhd", attention, v).reshape(x.shape) @ block["out"]
        x += jax.nn.gelu(jax.nn.standardize(x) @ block["up"]) @ block["down"]
    return jax.nn.standardize(x) @ weights["words"].T, updated


@workload("models")
def transformer_prefill() -> Program:
    return lambda w, tokens: transformer(w, tokens)[0], (
        transformer_weights(6, 512, 4000),
        rng.integers(0, 4000, 256, np.int32),
    )


@workload("models")
def transformer_decode() -> Program:
    caches = [(f32(256, 8, 64), f32(256, 8, 64)) for _ in range(6)]
    return transformer, (transformer_weights(6, 512, 4000), np.array([5], np.int32), caches, np.int32(200))


@workload("models")
def transformer_training() -> Program:
    def loss(weights: Any, batch: Any) -> Any:
        scores = jax.nn.log_softmax(jax.vmap(lambda tokens: transformer(weights, tokens)[0])(batch[:, :-1]))
        return -jnp.take_along_axis(scores, batch[:, 1:, None], 2).mean()

    return descend(loss), (transformer_weights(4, 128, 256), rng.integers(0, 256, (8, 65), np.int32))


def residual_network(kernels: list[list[jax.Array]], x: jax.Array) -> jax.Array:
    def convolve(x: Any, kernel: Any, stride: Any) -> Any:
        return lax.conv_general_dilated(x, kernel, (stride, stride), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))

    for shrink, first, second in kernels:
        x = jax.nn.silu(convolve(x, shrink, 2))
        x = jax.nn.silu(x + convolve(jax.nn.silu(convolve(x, first, 1)), second, 1))
    return x.mean((1, 2))


def residual_kernels(*widths: int) -> list[list[np.ndarray]]:
    return [[f32(3, 3, c, b, scale=(5 * c) ** -0.5) for c in (a, b, b)] for a, b in itertools.pairwise(widths)]


@workload("models")
def convolution_inference() -> Program:
    return residual_network, (residual_kernels(3, 32, 64, 128, 256), f32(1, 224, 224, 3))


@workload("models")
def convolution_training() -> Program:
    return descend(lambda k, x: jnp.mean(residual_network(k, x) ** 2)), (
        residual_kernels(3, 16, 32, 64),
        f32(32, 32, 32, 3),
    )
