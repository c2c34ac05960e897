"""Writes three_body.hlo: three equal masses under gravity, integrated by the leapfrog method.

The programs beside this script need only that file. To write it again: python examples/three_body/export.py
"""

from pathlib import Path

import jax
import jax.numpy as jnp

import hlojit

jax.config.update("jax_enable_x64", True)
# Keep the paths of this machine out of the module.
jax.config.update("jax_traceback_in_locations_limit", 0)

State = tuple[jax.Array, jax.Array]


def separations(positions: jax.Array) -> State:
    """The vector from each body to the next, and its length. With three bodies, that is every pair."""
    to_next = jnp.roll(positions, -1, axis=0) - positions
    return to_next, jnp.sqrt(jnp.sum(to_next**2, axis=1, keepdims=True))


def accelerations(positions: jax.Array) -> jax.Array:
    to_next, distance = separations(positions)
    pull = to_next / distance**3
    return pull - jnp.roll(pull, 1, axis=0)


def simulate(
    positions: jax.Array, velocities: jax.Array, dt: jax.Array, steps: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The positions, velocities and total energy after `steps` steps of length `dt`."""

    def step(_: jax.Array, state: State) -> State:
        positions, velocities = state
        halfway = positions + dt / 2 * velocities
        velocities = velocities + dt * accelerations(halfway)
        return halfway + dt / 2 * velocities, velocities

    positions, velocities = jax.lax.fori_loop(0, steps, step, (positions, velocities))
    energy = jnp.sum(velocities**2) / 2 - jnp.sum(1 / separations(positions)[1])
    return positions, velocities, energy


if __name__ == "__main__":
    module = Path(__file__).with_name("three_body.hlo")
    files = hlojit.export(simulate, jnp.zeros((3, 2)), jnp.zeros((3, 2)), jnp.float64(0), jnp.int64(0), path=module)
    # Only the shapes and types of the arguments matter.
    files.inputs.unlink()
