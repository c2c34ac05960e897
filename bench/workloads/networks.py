"""Whole networks, in `f32`, `bf16` and `s8`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .common import Program, bf16, descend, f32, integers, norm, workload


def encoder(dtype: Any, length: int, width: int = 384, heads: int = 6) -> Program:
    def run(x: Any, layers: Any) -> Any:
        for attend, project, up, down in layers:
            q, k, v = jnp.split((norm(x) @ attend).reshape(length, 3 * heads, -1), 3, 1)
            x += jax.nn.dot_product_attention(q, k, v).reshape(length, width) @ project
            x += jax.nn.gelu(norm(x) @ up) @ down
        return x

    shapes = (width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)
    return run, (
        f32(length, width).astype(dtype),
        [[f32(*s, scale=0.03).astype(dtype) for s in shapes] for _ in range(2)],
    )


@workload
def encoder_f32() -> Program:
    return encoder(np.float32, 128)


@workload
def encoder_bf16() -> Program:
    return encoder(jnp.bfloat16, 256)


@workload
def causal_attention_2048() -> Program:
    return lambda q, k, v: jax.nn.dot_product_attention(q, k, v, is_causal=True), tuple(f32(2048, 4, 64) for _ in "qkv")


@workload
def residual_blocks() -> Program:
    def convolve(x: Any, w: Any) -> Any:
        return lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))

    def run(x: Any, kernels: Any, biases: Any) -> Any:
        for (first, second), (a, b) in zip(kernels, biases):
            x = jax.nn.relu(x + convolve(jax.nn.relu(convolve(x, first) + a), second) + b)
        return x

    return run, (f32(1, 56, 56, 64), f32(2, 2, 3, 3, 64, 64, scale=0.04), f32(2, 2, 64))


@workload
def quantised_perceptron() -> Program:
    def run(x: Any, layers: Any) -> Any:
        for w in layers:
            x = jnp.clip(jnp.dot(x, w, preferred_element_type=jnp.int32) >> 11, -127, 127).astype(jnp.int8)
        return x

    return run, (integers(256, 256, 1024, dtype=np.int8), [integers(256, 1024, 1024, dtype=np.int8) for _ in range(3)])


@workload
def decode_int8_weights() -> Program:
    def run(x: Any, layers: Any, scales: Any) -> Any:
        for w, scale in zip(layers, scales):
            x = jnp.tanh(x @ (w.astype(x.dtype) * scale))
        return x

    return run, (f32(1, 2048), [integers(256, 2048, 2048, dtype=np.int8) for _ in range(4)], f32(4, 2048, scale=2e-4))


@workload
def decode_batch_of_8() -> Program:
    def run(x: Any, layers: Any) -> Any:
        for gate, up, down in layers:
            x += (jax.nn.silu(norm(x) @ gate.T) * (norm(x) @ up.T)) @ down.T
        return x

    shapes = (1536, 576), (1536, 576), (576, 1536)
    return run, (f32(8, 576), [[f32(*s, scale=0.03) for s in shapes] for _ in range(6)])


def perceptron(rows: int, width: int) -> Program:
    return lambda x, up, down: jax.nn.relu(x @ up) @ down, (
        bf16(rows, width),
        bf16(width, 4 * width, scale=0.03),
        bf16(4 * width, width, scale=0.02),
    )


@workload
def perceptron_bf16() -> Program:
    return perceptron(256, 768)


@workload
def decode_bf16() -> Program:
    return perceptron(1, 1024)


@workload
def scanned_layers() -> Program:
    return lambda x, weights: lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, weights)[0], (
        f32(16, 512),
        f32(24, 512, 512, scale=0.04),
    )


@workload
def recurrent_training() -> Program:
    def loss(weights: Any, inputs: Any) -> Any:
        def step(hidden: Any, x: Any) -> Any:
            hidden = jnp.tanh(jnp.concatenate([x, hidden], 1) @ weights)
            return hidden, hidden

        return jnp.mean(lax.scan(step, jnp.zeros((32, 128), jnp.float32), inputs)[1] ** 2)

    return jax.grad(loss), (f32(192, 128, scale=0.07), f32(100, 32, 64))


@workload
def separable_convolution_training() -> Program:
    def loss(kernels: Any, x: Any) -> Any:
        for depthwise, pointwise in kernels:
            x = lax.conv_general_dilated(x, depthwise, (1, 1), "SAME", feature_group_count=x.shape[1])
            x = jax.nn.silu(lax.conv_general_dilated(x, pointwise, (1, 1), "SAME"))
        return jnp.mean(x**2)

    return descend(loss), (
        [(f32(32, 1, 3, 3, scale=0.3), f32(32, 32, 1, 1, scale=0.2)) for _ in range(2)],
        f32(8, 32, 28, 28),
    )


@workload
def convolution_channels_first() -> Program:
    def run(kernels: Any, x: Any) -> Any:
        for kernel in kernels:
            x = jax.nn.relu(lax.conv_general_dilated(x, kernel, (1, 1), "SAME"))
        return x

    return run, ([f32(64, 64, 3, 3, scale=0.05) for _ in range(3)], f32(2, 64, 56, 56))
