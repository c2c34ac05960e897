"""Donated arguments are deleted as under `jax.jit`, and overwritten only if nothing else can see them."""

import threading
import warnings

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_same

import hlojit

X = np.arange(4096, dtype=np.float32).reshape(64, 64)
ours = hlojit.jit(lambda x: x)
MAKERS = pytest.mark.parametrize("make", [ours, jnp.array], ids=["ours", "jax"])
write_row = hlojit.jit(lambda rows, i: rows.at[i].set(-1), donate_argnums=0)
WRITTEN = np.where(np.arange(64)[:, None] == 3, np.float32(-1), X)
TABLE = np.ones((64, 64), np.float32)


def address(array):
    return np.asarray(array).ctypes.data


STEPS = {
    "row": lambda x, i: x.at[i].set(7),
    "static row": lambda x, i: x.at[5].set(i),
    "scatter": lambda x, i: x.at[jnp.array([i, i, 9]), 2].add(1),
    "elementwise": lambda x, i: x - 0.1 * jnp.tanh(x @ x),
    "loop": lambda x, i: jax.lax.fori_loop(0, i, lambda j, x: x.at[j].add(x[j + 1]), x),
    "branch": lambda x, i: jax.lax.cond(i > 3, lambda: x.at[i].set(0), lambda: x),
    "mask": lambda x, i: jnp.where(i > 3, x.at[i].set(0), x),
    "reshaped": lambda x, i: x.ravel().at[i].set(0),
    "closure": lambda x, i: x + TABLE,
    "unchanged": lambda x, i: x,
}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("i", [3, 4])
def test_a_result_takes_the_memory_of_a_donated_one(step, i):
    state = ours(X)
    before = address(state)
    result = hlojit.jit(STEPS[step], donate_argnums=0)(state, i)
    assert (address(result), state.is_deleted()) == (before, True)
    assert_same(result, jax.jit(STEPS[step])(X, i))


CALLS = {
    "used": (lambda x, y: x + y, {"donate_argnums": 0}),
    "by name": (lambda x, y: x + y, {"donate_argnames": "y"}),
    "swapped": (lambda x, y: (y, x), {"donate_argnums": (0, 1)}),
    "transposed": (lambda x, y: (x.T, y), {"donate_argnums": 0}),
    "converted": (lambda x, y: x.astype(jnp.int32), {"donate_argnums": 0}),
    "one result for two": (lambda x, y: x + y, {"donate_argnums": (0, 1)}),
    "unusable": (lambda x, y: x.sum(), {"donate_argnums": 0}),
    "unused": (lambda x, y: y + 1, {"donate_argnums": 0}),
    "unused but kept": (lambda x, y: y + 1, {"donate_argnums": 0, "keep_unused": True}),
    "beside a constant": (lambda x, y: x + y + TABLE, {"donate_argnums": 1}),
    "none": (lambda x, y: x + y, {}),
}


@MAKERS
@pytest.mark.parametrize("call", CALLS)
def test_the_same_arguments_are_deleted_as_by_jax(make, call):
    function, options = CALLS[call]

    def observe(jitted, make):
        arguments = make(X), make(-2 * X)
        with warnings.catch_warnings(action="ignore"):
            return jitted(*arguments), [argument.is_deleted() for argument in arguments]

    expected, expected_deleted = observe(jax.jit(function, **options), lambda x: jnp.array(x) + 0)
    jitted = hlojit.jit(function, **options)
    for _ in range(2):
        result, deleted = observe(jitted, make)
        assert_same(result, expected)
        assert deleted == expected_deleted


def test_one_function_may_be_wrapped_with_and_without_donation():
    state = ours(X)
    hlojit.jit(jnp.negative, donate_argnums=0)(ours(X))
    hlojit.jit(jnp.negative)(state)
    assert not state.is_deleted()


@MAKERS
def test_a_donated_array_refuses_every_use(make):
    state = make(X)
    write_row(state, 3)
    assert (state.shape, state.nbytes, state.sharding) == (X.shape, X.nbytes, jnp.ones(1).sharding)
    for use in np.asarray, jnp.sum, jax.block_until_ready, ours, lambda x: write_row(x, 3):
        with pytest.raises(RuntimeError, match="deleted"):
            use(state)


@MAKERS
@pytest.mark.parametrize("donated", [0, 1, (0, 1)])
def test_a_donated_array_may_not_be_passed_twice(make, donated):
    state = make(X)
    with pytest.raises(jax.errors.JaxRuntimeError, match="arguments 0 and 1 are one array"):
        hlojit.jit(lambda x, y: (x + y, x - y), donate_argnums=donated)(state, state)
    assert state.tolist() == X.tolist()


@MAKERS
@pytest.mark.parametrize("look", [np.asarray, memoryview, np.from_dlpack, jnp.from_dlpack, lambda x: np.asarray(x)[:]])
def test_memory_that_something_else_sees_is_not_written(make, look):
    state = make(X)
    view = look(state)
    assert_same(write_row(state, 3), WRITTEN)
    assert state.is_deleted()
    np.testing.assert_array_equal(view, X)


def test_numpy_arrays_are_never_written():
    # JAX shares memory that is aligned as a result's is.
    aligned = np.asarray(ours(X))
    for argument in aligned, jax.device_put(aligned):
        assert_same(write_row(argument, 3), WRITTEN)
    text = "HloModule m, input_output_alias={ {}: (0, {}) }\nx = f32[64,64] parameter(0)\ny = negate(x)"
    np.testing.assert_array_equal(hlojit.compile(text)(aligned), -X)
    np.testing.assert_array_equal(aligned, X)


def test_a_result_that_jax_has_used_is_still_overwritten():
    state = ours(X)
    before, twin = address(state), state.__jax_array__()
    assert address(write_row(state, 3)) == before
    assert twin.is_deleted()


def test_a_call_on_another_thread_keeps_its_argument():
    started, finished, results = threading.Event(), threading.Event(), []

    def wait():
        started.set()
        finished.wait()
        return np.float32(0)

    slow = hlojit.jit(lambda x: x + jax.experimental.io_callback(wait, jax.ShapeDtypeStruct((), np.float32)))
    state = ours(X)
    thread = threading.Thread(target=lambda: results.append(slow(state)))
    thread.start()
    assert started.wait(60)
    try:
        assert_same(write_row(state, 3), WRITTEN)
    finally:
        finished.set()
        thread.join()
    assert_same(results[0], X)


@MAKERS
def test_a_failed_call_deletes_what_it_was_given(make):
    def fail(x):
        raise KeyError

    def step(x):
        x = x.at[0].set(1)
        return x + jax.pure_callback(fail, x[0, 0], x[0, 0])

    state = make(X)
    with pytest.raises(hlojit.RunError):
        hlojit.jit(step, donate_argnums=0)(state)
    assert state.is_deleted()


def test_trees_of_every_type_are_updated_again_and_again():
    def step(state):
        key, flags, narrow, count, empty = state
        return jax.random.fold_in(key, 1), flags.at[count].set(True), narrow + 1, count + 1, empty

    def run(jit):
        state = jax.random.key(0), jnp.zeros(99, bool), jnp.zeros(40, jnp.int4), jnp.int32(0), jnp.zeros(0)
        jitted = jit(step, donate_argnums=0)
        for _ in range(4):
            state, old = jitted(state), state
            assert all(leaf.is_deleted() for leaf in old)
        return state

    assert_same(run(hlojit.jit), run(jax.jit))


@pytest.mark.parametrize("axis_type", [jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit])
def test_sharded_arrays_are_donated(axis_type):
    mesh = jax.make_mesh((4,), ("rows",), axis_types=(axis_type,))
    start = jax.device_put(X, jax.NamedSharding(mesh, jax.P("rows")))
    double = hlojit.jit(lambda x: 2 * x, donate_argnums=0)
    state = double(double(start))
    before = address(state)
    state = double(state)
    assert (address(state), start.is_deleted()) == (before, True)
    np.testing.assert_array_equal(state + 0, 8 * X)


def test_an_export_keeps_the_donation(tmp_path):
    files = hlojit.export(write_row, X, 3, path=tmp_path)
    assert "input_output_alias={ {}: (0, {}" in files.module.read_text()
