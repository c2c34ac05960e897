"""The results of `hlojit.jit` lie where those of `jax.jit` do, and are committed alike."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, Mesh, NamedSharding, make_single_device_sharding
from jax.sharding import PartitionSpec as P

import hlojit

X = np.ones(4, np.float32)
DEVICES = jax.devices()
TABLE = jnp.arange(2000.0)


def where(results):
    return [(leaf.devices(), leaf.committed) for leaf in jax.tree.leaves(results)]


def on(device, value=X):
    return jax.device_put(value, DEVICES[device])


@pytest.mark.parametrize("function", [lambda x, y, unused: (x, y), lambda x, y, unused: (x + TABLE.sum(), y)])
def test_results_follow_committed_arguments(function):
    ours, theirs = hlojit.jit(function), jax.jit(function)
    with jax.default_device(DEVICES[1]):
        uncommitted = jnp.asarray(X) + 1
    key = jax.random.key(0)
    calls = [(X, X, X), (on(2), X, X), (on(3), on(3), X), (jnp.asarray(X), on(0), X), (uncommitted, 1, X)]
    calls += [(X, X, on(2)), (X, key, X), (X, on(1, key), X), (X, on(2, key), X)]
    for arguments in 2 * calls:
        found, expected = ours(*arguments), theirs(*arguments)
        assert where(found) == where(expected)
        assert where(ours(*found, X)) == where(theirs(*found, X)) == where(expected)


def test_arguments_on_different_devices_are_refused():
    add = hlojit.jit(jnp.add)
    result = add(on(1), on(1))
    for first in on(1), result:
        add(first, on(1))
        with pytest.raises(ValueError, match="incompatible devices"):
            add(first, on(2))


def test_the_default_device_is_that_of_the_call():
    negate = hlojit.jit(lambda x: -x)
    for device in DEVICES[1], DEVICES[2], DEVICES[1]:
        with jax.default_device(device):
            results = negate(X), negate(on(3))
        assert where(results) == [({device}, False), ({DEVICES[3]}, True)]
    assert where(negate(X)) == [({DEVICES[0]}, False)]


@pytest.mark.parametrize("function", [lambda x: -x, lambda x: x + TABLE.sum()])
@pytest.mark.parametrize("option", ["in_shardings", "out_shardings"])
def test_options_choose_the_device(function, option):
    for device in DEVICES[1:3]:
        options = {option: make_single_device_sharding(device)}
        assert where(hlojit.jit(function, **options)(X)) == where(jax.jit(function, **options)(X))


def test_the_function_itself_may_choose_the_device():
    far = on(3, TABLE)
    for function in lambda x: on(2, -x), lambda x: x + far.sum():
        assert where(hlojit.jit(function)(X)) == where(jax.jit(function)(X))


def test_meshes_of_one_shape_are_told_apart():
    negate, make = hlojit.jit(lambda x: -x), hlojit.jit(lambda: jnp.ones(4, out_sharding=P("i")))
    for devices in DEVICES[:2], DEVICES[2:]:
        sharding = NamedSharding(Mesh(devices, "i", (AxisType.Explicit,)), P("i"))
        assert negate(jax.device_put(X, sharding)).sharding == sharding
        with jax.set_mesh(sharding.mesh):
            assert make().sharding == sharding


def test_a_result_whose_sharding_is_open_suits_the_next_call():
    sharding = NamedSharding(Mesh(DEVICES[2:], "i"), P("i"))
    negate = hlojit.jit(lambda x: -x, in_shardings=sharding)
    assert where(negate(negate(jax.device_put(X, sharding)))) == [({DEVICES[2]}, False)]
