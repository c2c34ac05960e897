"""Writes split_network.hlo: a network with its first layers on one task and its last on another."""

from pathlib import Path

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata

import hlojit

WIDTHS = (32, 64, 16, 64, 4)


def network(x: jax.Array, weights: list[jax.Array]) -> jax.Array:
    with set_xla_metadata(device="/task:0"):
        code = jnp.tanh(jnp.tanh(x @ weights[0]) @ weights[1])
    with set_xla_metadata(device="/task:1"):
        return jax.nn.softmax(jnp.tanh(code @ weights[2]) @ weights[3])


if __name__ == "__main__":
    weights = [jnp.zeros(WIDTHS[layer : layer + 2]) for layer in range(len(WIDTHS) - 1)]
    files = hlojit.export(network, jnp.zeros((8, WIDTHS[0])), weights, path=Path(__file__).with_suffix(".hlo"))
    files.inputs.unlink()
