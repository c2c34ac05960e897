"""Products and convolutions, and networks that they dominate."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .common import Program, descend, f32, f64, integers, pixels, workload


@workload
def matmul() -> Program:
    return jnp.matmul, (f32(1024, 1024), f32(1024, 1024))


def perceptron_loss(layers: list[tuple[jax.Array, jax.Array]], x: jax.Array, labels: jax.Array) -> jax.Array:
    for weights, bias in layers[:-1]:
        x = jax.nn.relu(x @ weights + bias)
    scores = jax.nn.log_softmax(x @ layers[-1][0] + layers[-1][1])
    return -jnp.take_along_axis(scores, labels[:, None], 1).mean()


@workload
def perceptron_training() -> Program:
    layers = [(f32(a, b, scale=a**-0.5), f32(b, scale=0.1)) for a, b in ((784, 512), (512, 256), (256, 10))]
    return descend(perceptron_loss), (layers, f32(128, 784), integers(10, 128))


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


@workload
def transformer_prefill() -> Program:
    return lambda w, tokens: transformer(w, tokens)[0], (
        transformer_weights(6, 512, 4000),
        integers(4000, 256),
    )


@workload
def transformer_decode() -> Program:
    caches = [(f32(256, 8, 64), f32(256, 8, 64)) for _ in range(6)]
    return transformer, (transformer_weights(6, 512, 4000), np.array([5], np.int32), caches, np.int32(200))


@workload
def transformer_training() -> Program:
    def loss(weights: Any, batch: Any) -> Any:
        scores = jax.nn.log_softmax(jax.vmap(lambda tokens: transformer(weights, tokens)[0])(batch[:, :-1]))
        return -jnp.take_along_axis(scores, batch[:, 1:, None], 2).mean()

    return descend(loss), (transformer_weights(4, 128, 256), integers(256, 8, 65))


def residual_network(kernels: list[list[jax.Array]], x: jax.Array) -> jax.Array:
    def convolve(x: Any, kernel: Any, stride: Any) -> Any:
        return lax.conv_general_dilated(x, kernel, (stride, stride), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))

    for shrink, first, second in kernels:
        x = jax.nn.silu(convolve(x, shrink, 2))
        x = jax.nn.silu(x + convolve(jax.nn.silu(convolve(x, first, 1)), second, 1))
    return x.mean((1, 2))


def residual_kernels(*widths: int) -> list[list[np.ndarray]]:
    return [[f32(3, 3, c, b, scale=(5 * c) ** -0.5) for c in (a, b, b)] for a, b in itertools.pairwise(widths)]


@workload
def convolution_inference() -> Program:
    return residual_network, (residual_kernels(3, 32, 64, 128, 256), f32(1, 224, 224, 3))


@workload
def convolution_training() -> Program:
    return descend(lambda k, x: jnp.mean(residual_network(k, x) ** 2)), (
        residual_kernels(3, 16, 32, 64),
        f32(32, 32, 32, 3),
    )


@workload
def matmul_f64_transposed() -> Program:
    return lambda a, b: a.T @ b.T, (f64(701, 603), f64(655, 701))


@workload
def matmul_int8() -> Program:
    weights: np.ndarray = pixels(512, 512).view(np.int8)
    return lambda x, w: jnp.dot(x, w, preferred_element_type=jnp.int32), (pixels(256, 512).view(np.int8), weights)
