"""Trains a classifier on 4 replicas, and checks that its loss falls as it does on one.

    pip install '.[jax]'
    python examples/data_parallel_training.py

Each replica gets a quarter of the samples and a thread. The gradients meet in an all-reduce, so all take the same step.
"""

import itertools
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec

import hlojit

REPLICAS = 4
STEPS = 800
CLASSES = 3
LEARNING_RATE = 0.15

Layers = list[tuple[jax.Array, jax.Array]]


def spirals(count: int) -> tuple[jax.Array, jax.Array]:
    """Points on interleaved arms, sorted by arm. No replica sees all of them, so none could learn alone."""
    labels = np.arange(count) * CLASSES // count
    radius, noise = np.random.default_rng(0).random((2, count))
    angle = 2 * np.pi * labels / CLASSES + 4 * radius + 0.5 * noise
    return jnp.asarray(np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)), jnp.asarray(labels)


def initial_layers() -> Layers:
    random = np.random.default_rng(1)
    sizes = itertools.pairwise([2, 32, 32, CLASSES])
    return [(jnp.asarray(random.normal(size=(m, n)) / np.sqrt(m)), jnp.zeros(n)) for m, n in sizes]


def cross_entropy(layers: Layers, x: jax.Array, labels: jax.Array) -> jax.Array:
    for weights, bias in layers[:-1]:
        x = jnp.tanh(x @ weights + bias)
    weights, bias = layers[-1]
    return -jnp.take_along_axis(jax.nn.log_softmax(x @ weights + bias), labels[:, None], axis=1).mean()


def step(layers: Layers, x: jax.Array, labels: jax.Array) -> tuple[Layers, jax.Array]:
    """One replica's part of a step of gradient descent."""
    loss, gradients = jax.lax.pmean(jax.value_and_grad(cross_entropy)(layers, x, labels), "replicas")
    return jax.tree.map(lambda value, gradient: value - LEARNING_RATE * gradient, layers, gradients), loss


def train(replicas: int) -> list[float]:
    """Returns the loss before each step."""
    mesh = jax.sharding.Mesh(jax.devices("cpu")[:replicas], "replicas")
    whole, split = PartitionSpec(), PartitionSpec("replicas")
    sharded = jax.shard_map(step, mesh=mesh, in_specs=(whole, split, split), out_specs=whole, check_vma=False)
    compiled = hlojit.jit(sharded)

    layers, (x, labels), losses = initial_layers(), spirals(1024), []
    for _ in range(STEPS):
        layers, loss = compiled(layers, x, labels)
        losses.append(float(loss))
    return losses


def main() -> None:
    # JAX lays out a mesh only over devices that it has.
    jax.config.update("jax_num_cpu_devices", REPLICAS)
    alone, together = train(1), train(REPLICAS)

    print(f"step  1 replica  {REPLICAS} replicas")
    for index in *range(0, STEPS, 100), STEPS - 1:
        print(f"{index:4}  {alone[index]:9.5f}  {together[index]:10.5f}")
    if not np.allclose(together, alone, atol=1e-3) or together[-1] > together[0] / 4:
        sys.exit("The losses do not fall alike.")
    print("The losses fall alike.")


if __name__ == "__main__":
    main()
