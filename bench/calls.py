"""Times cached calls of tiny functions under `hlojit.jit` and `jax.jit`, in alternating rounds."""

import functools
import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType

import hlojit

ROUNDS = 30
CALLS = 100


def compare(name: str, function: Callable[..., Any], *arguments: Any) -> None:
    report(name, [functools.partial(jit(function), *arguments) for jit in (hlojit.jit, jax.jit)])


def compare_steps(name: str, step: Callable[..., Any], start: Any, *arguments: Any, donates: bool = False) -> None:
    """Each call takes the result of the one before."""

    def stepper(jit: Callable[..., Any]) -> Callable[[], Any]:
        jitted = jit(step, donate_argnums=0 if donates else ())
        state = jax.tree.map(jnp.copy, start)

        def call() -> Any:
            nonlocal state
            state = jitted(state, *arguments)
            return state

        return call

    report(name, [stepper(hlojit.jit), stepper(jax.jit)])


def report(name: str, calls: list[Callable[[], Any]]) -> None:
    def seconds(call: Callable[[], Any]) -> float:
        time = timeit.timeit(call, number=CALLS)
        # JAX's calls may still be running, and would slow the next round down.
        jax.block_until_ready(call())
        return time

    rounds = [[*map(seconds, calls)] for _ in range(ROUNDS)]
    ours, theirs = np.min(rounds, axis=0) / CALLS * 1e6
    print(f"| {name} | {ours:.1f} | {theirs:.1f} |", flush=True)


def add_one(tree: Any) -> Any:
    return jax.tree.map(lambda x: x + 1, tree)


def add_firsts(arrays: list[Any]) -> Any:
    return sum(array[0] for array in arrays)


def compare_on_mesh(axis_type: AxisType) -> None:
    mesh = jax.make_mesh((2,), ("batch",), (axis_type,))
    weights = [jax.device_put(jnp.ones((8, 8)), jax.NamedSharding(mesh, jax.P())) for _ in range(6)]
    batch = jax.device_put(jnp.ones((16, 8)), jax.NamedSharding(mesh, jax.P("batch")))

    def step(weights: list[Any], batch: Any) -> list[Any]:
        return [w - batch.mean() for w in weights]

    compare(f"6 replicated and 1 split, {axis_type.name} mesh", step, weights, batch)
    compare_steps(f"The same with results fed back, {axis_type.name} mesh", step, weights, batch)


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 2)
    array = jnp.ones(4)
    compare("A NumPy array", lambda x: x + 1, np.ones(4, np.float32))
    compare("A Python number", lambda x: x + 1, 1.0)
    compare("A JAX array", lambda x: x + 1, array)
    compare("3 JAX arrays", lambda x, y, z: x * y + z, array, array, array)
    compare("A typed key in and out", lambda key: jax.random.fold_in(key, 1), jax.random.key(0))
    compare("20 JAX arrays in, 20 out", add_one, [array] * 20)
    compare("20 JAX arrays in, 1 out", lambda arrays: sum(arrays), [array] * 20)
    compare("200 JAX arrays in, 1 out", add_firsts, [array + i for i in range(200)])
    compare("200 JAX arrays of 40 kB in, 1 out", add_firsts, [jnp.ones(10_000) + i for i in range(200)])
    compare("200 NumPy arrays in, 1 out", add_firsts, [np.ones(4, np.float32) for _ in range(200)])
    layers = [{"weights": array + i, "bias": array - i} for i in range(100)]
    compare_steps("200 results in dictionaries, fed back", add_one, layers)
    compare_steps("The same, donated", add_one, layers, donates=True)
    compare_steps(
        "A row of 51 MB, donated", lambda rows, i: rows.at[i].set(1), jnp.zeros((100_000, 128)), 7, donates=True
    )
    compare_on_mesh(AxisType.Explicit)
    compare_on_mesh(AxisType.Auto)
