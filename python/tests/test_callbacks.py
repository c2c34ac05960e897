"""Calls back into Python under `hlojit.jit`."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback
from jax.experimental.buffer_callback import ExecutionStage, buffer_callback
from jax.sharding import PartitionSpec as P
from support import assert_like_jax

import hlojit

X = np.linspace(-1, 1, 6, dtype=np.float32).reshape(2, 3)


def test_callbacks_run_in_order(capsys):
    seen = []

    def note(i):
        seen.append(int(i))
        return hlojit.jit(lambda i: i * 10)(i)

    def step(total, i):
        jax.debug.print("step {}", i, ordered=True)
        return total + io_callback(note, i, i, ordered=True), None

    @hlojit.jit
    def function(x):
        jax.debug.callback(lambda: seen.append("unordered"))
        total, _ = jax.lax.scan(step, 0, jnp.arange(3))
        return total, jax.pure_callback(np.transpose, x.T, x)

    total, transposed = function(X)
    seen.remove("unordered")
    assert (total, seen, transposed.tolist()) == (30, [0, 1, 2], X.T.tolist())
    assert capsys.readouterr().out == "step 0\nstep 1\nstep 2\n"


def test_a_callback_that_raises_fails_the_call():
    def check(x):
        if x < 0:
            raise KeyError("negative") if x == -1 else KeyboardInterrupt
        return x

    checked = hlojit.jit(lambda x: jax.pure_callback(check, x, x))
    with pytest.raises(hlojit.RunError, match="KeyError: 'negative'") as caught:
        checked(-1)
    assert isinstance(caught.value.__cause__, KeyError)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), jax.errors.JaxRuntimeError)
    with pytest.raises(KeyboardInterrupt):
        checked(-2)
    assert checked(1) == 1


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, jnp.bfloat16, np.float32, np.complex64])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_callbacks_take_and_give_any_array(dtype, shape):
    def copy(_context, out, x):
        np.asarray(out)[...] = np.asarray(x)

    x = np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(dtype)
    through_both = hlojit.jit(lambda x: jax.pure_callback(np.asfortranarray if shape else np.array, x, x))
    np.testing.assert_array_equal(hlojit.jit(buffer_callback(copy, x))(through_both(x)), x, strict=True)


def test_buffers_come_in_pytrees():
    def fill(context, out, pair, *, scale):
        assert context.stage == ExecutionStage.EXECUTE
        assert (scale.shape, scale.ndim, scale.dtype, scale.writeable) == ((), 0, np.int32, False)
        assert out["sum"].writeable
        np.from_dlpack(out["sum"])[...] = np.from_dlpack(pair[0]) + np.asarray(pair[1])
        np.asarray(out["scale"])[...] = np.asarray(scale)

    assert_like_jax(buffer_callback(fill, {"sum": X, "scale": np.int32(0)}), (X, 2 * X), scale=3)


def test_an_aliased_result_starts_as_its_operand():
    def mark(_context, out, *_):
        for buffer in jax.tree.leaves(out):
            np.asarray(buffer)[0] += 1

    def function(x, y):
        one = buffer_callback(mark, x, input_output_aliases={1: 0}, vmap_method="sequential")
        crossed = buffer_callback(mark, (x, y), input_output_aliases={0: 1, 1: 0})
        return x, y, one(x, y), crossed(x, y), jax.lax.fori_loop(0, 3, lambda _, z: one(x, z), y)

    assert_like_jax(function, X, 10 * X)
    assert_like_jax(jax.vmap(buffer_callback(mark, X[0], input_output_aliases={0: 0}, vmap_method="sequential")), X)


@pytest.mark.parametrize(("has_side_effect", "expected"), [(True, [0, 1, 2]), (False, [])])
def test_a_buffer_callback_without_results_runs_only_for_its_effect(has_side_effect, expected):
    kept = []
    note = buffer_callback(lambda _context, _out, i: kept.append(np.asarray(i)), None, has_side_effect=has_side_effect)
    hlojit.jit(lambda: jax.lax.fori_loop(0, 3, lambda i, _: note(i), None))()
    assert kept == expected


def test_a_buffer_callback_knows_its_device():
    def fill(context, out, _):
        np.asarray(out)[...] = context.device_ordinal

    def ordinal(x):
        return buffer_callback(fill, x)(x)

    assert hlojit.jit(ordinal)(jax.device_put(0, jax.devices()[2])) == 2
    mesh = jax.sharding.Mesh(jax.devices()[:0:-1], "i")
    region = jax.shard_map(ordinal, mesh=mesh, in_specs=P("i"), out_specs=P("i"), check_vma=False)
    assert hlojit.jit(region)(np.zeros(3, np.int32)).tolist() == [3, 2, 1]


def test_a_buffer_callback_must_return_nothing():
    with pytest.raises(jax.errors.JaxRuntimeError, match="must not return"):
        hlojit.jit(buffer_callback(lambda *_: 1, X))(X)
