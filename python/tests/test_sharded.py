"""Programs on a mesh, under `hlojit.jit`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from support import assert_same

import hlojit

X = np.arange(32, dtype=np.float32).reshape(8, 4)


def make_mesh(axis_type):
    return jax.make_mesh((2, 2), ("rows", "columns"), axis_types=(axis_type, axis_type))


def assert_same_numbers(ours, theirs):
    assert_same(jax.device_get(ours), jax.device_get(theirs))


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_shard_map_on_sharded_arguments(axis_type):
    mesh, table = make_mesh(axis_type), np.arange(2000, dtype=np.float32)

    @jax.shard_map(mesh=mesh, in_specs=P("rows", "columns"), out_specs=P("rows"))
    def region(block):
        return jax.lax.psum(block, "columns") + jax.lax.axis_index("rows")

    def function(x):
        return region(jnp.sin(x)) + jnp.max(table + x.min())

    x = jax.device_put(X, NamedSharding(mesh, P("rows", "columns")))
    assert_same_numbers(hlojit.jit(function)(x), jax.jit(function)(x))
    with jax.set_mesh(mesh):
        assert_same_numbers(hlojit.jit(function)(x) + x.sum(), jax.jit(function)(x) + x.sum())


def test_results_lie_where_they_are_asked_to():
    explicit = jax.device_put(X, NamedSharding(make_mesh(AxisType.Explicit), P("rows")))
    assert_same(hlojit.jit(jnp.transpose)(explicit), jax.jit(jnp.transpose)(explicit))
    wanted = NamedSharding(make_mesh(AxisType.Auto), P("columns"))
    result = hlojit.jit(jnp.negative, in_shardings=wanted, out_shardings=wanted)(X)
    assert (result.sharding, result.tolist()) == (wanted, (-X).tolist())


@pytest.mark.parametrize("spec", [P(), P("rows"), P(None, "columns"), P(("rows", "columns"))])
@pytest.mark.parametrize("rows", [8, 4000])
def test_sharded_results_serve_as_arguments_and_in_jax(spec, rows):
    sharding = NamedSharding(make_mesh(AxisType.Explicit), spec)
    numbers = np.arange(4 * rows).reshape(rows, 4)
    keys = jax.random.split(jax.random.key(0), (8, 4))
    start = jax.device_put([numbers.astype(np.float32), numbers.astype(jnp.bfloat16), keys], sharding)

    def step(state):
        return [*(x + x.max() for x in state[:2]), state[2]]

    ours, theirs = hlojit.jit(step), jax.jit(step)
    expected = theirs(theirs(start))
    for _ in range(3):
        result = ours(ours(start))
    assert_same(result, expected)
    assert_same(theirs(result), theirs(expected))
    for a, b in zip(result, expected):
        assert (a.sharding.is_equivalent_to(b.sharding, 2), a.committed) == (True, True)
    for a, b in zip(result[0].addressable_shards, expected[0].addressable_shards):
        assert (a.device, a.index, a.data.tolist()) == (b.device, b.index, b.data.tolist())
    start[0].delete()
    with pytest.raises(RuntimeError, match="deleted"):
        ours(start)


def test_each_device_of_a_region_calls_back():
    seen = []

    @hlojit.jit
    @jax.shard_map(mesh=make_mesh(AxisType.Auto), in_specs=P(("rows", "columns")), out_specs=P(("rows", "columns")))
    def function(block):
        jax.debug.callback(lambda first: seen.append(int(first)), block[0, 0])
        return block

    assert function(X).tolist() == X.tolist()
    assert sorted(seen) == [0, 8, 16, 24]


def test_an_exception_on_any_device_is_the_cause_of_the_error():
    def check(row):
        if row == 1:
            raise KeyError(row)

    @jax.shard_map(mesh=make_mesh(AxisType.Auto), in_specs=P("rows"), out_specs=P("rows"))
    def region(block):
        jax.debug.callback(check, jax.lax.axis_index("rows"))
        return block

    with pytest.raises(hlojit.RunError) as caught:
        hlojit.jit(region)(X)
    assert isinstance(caught.value.__cause__, KeyError)
