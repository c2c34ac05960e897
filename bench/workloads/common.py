"""What the workloads share: their register, seeded inputs, and parts of networks."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

# A function and its arguments.
Program = tuple[Callable[..., Any], tuple[Any, ...]]

# The workloads of each module, in the order of their definitions.
REGISTER: dict[str, list[Callable[[], Program]]] = defaultdict(list)

_rng = np.random.default_rng(0)


def workload(build: Callable[[], Program]) -> Callable[[], Program]:
    REGISTER[build.__module__].append(build)
    return build


def reseed() -> None:
    """Makes the inputs that follow independent of those before."""
    global _rng
    _rng = np.random.default_rng(0)


def f64(*shape: int, scale: float = 1.0) -> np.ndarray:
    return np.asarray(scale * _rng.standard_normal(shape))


def f32(*shape: int, scale: float = 1.0) -> np.ndarray:
    return f64(*shape, scale=scale).astype(np.float32)


def bf16(*shape: int, scale: float = 1.0) -> np.ndarray:
    return f32(*shape, scale=scale).astype(jnp.bfloat16)


def integers(limit: int, *shape: int, dtype: type = np.int32) -> np.ndarray:
    return _rng.integers(0, limit, shape).astype(dtype)


def pixels(*shape: int) -> np.ndarray:
    return integers(256, *shape, dtype=np.uint8)


def key() -> np.ndarray:
    return np.array([1, 2], np.uint32)


def norm(x: jax.Array) -> jax.Array:
    x = x - x.mean(-1, keepdims=True)
    return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)


def descend(loss: Callable[..., jax.Array]) -> Callable[..., Any]:
    def step(weights: Any, *batch: Any) -> Any:
        value, gradient = jax.value_and_grad(loss)(weights, *batch)
        return value, jax.tree.map(lambda w, g: w - 0.1 * g, weights, gradient)

    return step
