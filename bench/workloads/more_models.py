"""Further products and convolutions: other types, layouts and batch sizes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .common import Program, bf16, descend, f32, f64, pixels, workload


@workload
def matmul_f64_transposed() -> Program:
    return lambda a, b: a.T @ b.T, (f64(701, 603), f64(655, 701))


@workload
def perceptron_bf16() -> Program:
    return lambda x, up, down: jax.nn.relu(x @ up) @ down, (
        bf16(256, 768),
        bf16(768, 3072, scale=0.03),
        bf16(3072, 768, scale=0.02),
    )


@workload
def decode_bf16() -> Program:
    return lambda x, up, down: jax.nn.relu(x @ up) @ down, (
        bf16(1, 1024),
        bf16(1024, 4096, scale=0.03),
        bf16(4096, 1024, scale=0.02),
    )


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
def batched_small_products() -> Program:
    return jnp.matmul, (f32(100_000, 3, 3), f32(100_000, 3, 3))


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


@workload
def matmul_int8() -> Program:
    weights: np.ndarray = pixels(512, 512).view(np.int8)
    return lambda x, w: jnp.dot(x, w, preferred_element_type=jnp.int32), (pixels(256, 512).view(np.int8), weights)
