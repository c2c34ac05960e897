"""A result of `hlojit.jit` serves wherever one of JAX's own arrays does."""

import copy
import io
import os
import pickle
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_same

import hlojit

X = np.arange(6, dtype=np.int32).reshape(2, 3)
increment = hlojit.jit(lambda x: x + 1)

USES = {
    "operators": lambda x: (x / 2, 1 - x, -x, x @ x.T, x > 2, X * x, jnp.ones(3) + x, x * x),
    "indexing": lambda x: (x[1], x[5, 9], x[:, None], x.at[0].set(9), jnp.arange(9)[x], list(x)),
    "methods": lambda x: (x.sum(0), x.reshape(-1), x.astype(float), x.block_until_ready(), x.copy()),
    "jax.numpy": lambda x: (jnp.sin(x), jnp.stack([x, x]), jnp.asarray(x), jnp.array([x]), jnp.zeros_like(x)),
    "lax": lambda x: (jax.lax.add(x, x), jax.lax.scan(lambda c, y: (c + y, c), x[0], x), jax.lax.stop_gradient(x)),
    "arguments": lambda x: [f(x) for f in 2 * [jax.jit(lambda y: y * 2), jax.jit(lambda y: y)]],
    "closures": lambda x: (jax.jit(lambda i: x[i] + x)(1), hlojit.jit(lambda: x)()),
    "transformations": lambda x: (jax.vmap(jnp.sum)(x), jax.grad(lambda w: (w * x).sum())(1.0)),
    "placement": lambda x: (jax.device_put(x), jax.device_put(x, jax.devices()[1]), jax.block_until_ready([x, x])),
    "copies": lambda x: (copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x)), jnp.from_dlpack(x)),
    "numpy": lambda x: (np.asarray(x), np.array(x, np.float32), np.sqrt(x), np.sum(x), jax.device_get(x), X[0][x % 3]),
}


@pytest.mark.parametrize("use", USES)
def test_use(use):
    assert_same(USES[use](increment(X)), USES[use](jnp.asarray(X + 1)))


def test_python_protocols():
    def observe(x, n):
        facts = isinstance(x, jax.Array), x.shape, x.dtype, x.ndim, x.size, x.nbytes, x.sharding, x.devices(), len(x)
        return facts, repr(x), str(x), x.tolist(), f"{n:03d}", int(n), float(n), bool(n), range(n), n.weak_type

    assert observe(increment(X), increment(2)) == observe(jnp.asarray(X + 1), jnp.asarray(3))


def test_results_never_change():
    result = increment(X)
    view = np.asarray(result)
    with pytest.raises(TypeError, match="immutable"):
        result[0] = 0
    with pytest.raises(ValueError, match="read-only"):
        view[0] = 0
    np.array(result)[0] = 0
    jax.jit(lambda x: x * 0, donate_argnums=0)(result).block_until_ready()
    assert view.tolist() == (X + 1).tolist()


def test_jax_shares_the_memory():
    result = increment(np.arange(1000))
    assert result.unsafe_buffer_pointer() == np.asarray(result).ctypes.data


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16, jnp.int4])
def test_conversions_copy_only_when_they_must(dtype):
    result = hlojit.jit(lambda x: x.astype(dtype))(X)
    for convert in np.asarray, np.array, lambda x, dtype: x.__array__(dtype):
        np.testing.assert_array_equal(convert(result, np.float64), X.astype(np.float64), strict=True)
    view = np.asarray(result, dtype, copy=False)
    assert np.shares_memory(view, np.asarray(result, dtype))
    assert not np.shares_memory(view, np.asarray(result, copy=True))
    with pytest.raises(ValueError, match="copy"):
        np.asarray(result, np.float64, copy=False)


def test_the_buffer_protocol():
    result = increment(X)
    view = memoryview(result)
    assert (view.readonly, view.format, view.tolist()) == (True, "i", (X + 1).tolist())
    assert np.frombuffer(result, np.int32).tolist() == [1, 2, 3, 4, 5, 6]
    with pytest.raises(TypeError, match="read-write"):
        io.BytesIO(bytes(24)).readinto(result)

    narrow = increment(np.zeros(2, jnp.bfloat16))
    assert io.BytesIO().write(narrow) == 4
    with pytest.raises(BufferError):
        memoryview(narrow)


@pytest.mark.parametrize("delete", [lambda x: x.delete(), lambda x: x.__jax_array__().delete()], ids=["ours", "jax"])
def test_a_deleted_result_refuses_every_use(delete):
    result = increment(1)
    view, _ = np.asarray(result), increment(result)
    assert not result.is_deleted()
    delete(result)
    assert (result.is_deleted(), result.shape, result.nbytes, view) == (True, (), 4, 2)
    for use in increment, hlojit.jit(lambda x: -x), jax.jit(lambda x: -x), np.asarray, int, repr, jax.block_until_ready:
        with pytest.raises(RuntimeError, match="deleted"):
            use(result)
    assert hlojit.jit(lambda unused: 3)(result) == 3
    result.delete()


@pytest.mark.parametrize(
    "make", [lambda: jnp.ones(3), lambda: jax.random.key(0), hlojit.jit(lambda: jax.random.key(0))]
)
def test_a_deleted_argument_is_refused(make):
    reshape, argument = hlojit.jit(lambda x: x.reshape(-1)), make()
    for _ in range(3):
        reshape(argument)
    argument.delete()
    with pytest.raises(RuntimeError, match="deleted"):
        reshape(argument)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_deleting_frees_the_memory_that_no_view_sees():
    def megabytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20

    fill = hlojit.jit(lambda x: jnp.full(12 << 20, x))
    alone, viewed = fill(1.0), fill(2.0)
    view, before = np.asarray(viewed), megabytes()
    alone.delete()
    viewed.delete()
    assert 40 < before - megabytes() < 60
    fill(3.0)
    assert view.min() == view.max() == 2
