"""Where JAX sees the results of a function. hlojit computes them in the memory of the host wherever that is."""

from typing import NamedTuple

import numpy as np
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec, Sharding

from hlojit._jax import private
from hlojit._versions import uses_jax_internals


class Location(NamedTuple):
    """The devices of an array, and whether it is committed to them: whether work on it must be done there."""

    sharding: Sharding
    is_committed: bool


@uses_jax_internals
def result_locations(lowering: private.Lowering) -> list[Location]:
    # On several devices it is XLA that chooses the shardings which the program leaves open. Any guess at them could
    # clash with the `in_shardings` of the next call, while an array that is not committed suits every call.
    is_committed = lowering.is_committed and len(lowering.devices) == 1
    otherwise = Location(private.single_device_sharding(lowering.devices[0]), is_committed)
    return [_as_stated(sharding, lowering) or otherwise for sharding in lowering.result_shardings]


def _as_stated(sharding: Sharding | None, lowering: private.Lowering) -> Location | None:
    """Where `out_shardings` or its type puts a result."""
    if isinstance(sharding, NamedSharding):
        mesh = sharding.mesh
        if isinstance(mesh, AbstractMesh):
            if mesh.size != len(lowering.devices):
                return None
            mesh = Mesh(np.reshape(lowering.devices, mesh.axis_sizes), mesh.axis_names, mesh.axis_types)
        axes = [None if axis is PartitionSpec.UNCONSTRAINED else axis for axis in sharding.spec]
        sharding = sharding.update(mesh=mesh, spec=sharding.spec.update(partitions=axes))
    return None if sharding is None else Location(sharding, is_committed=True)
