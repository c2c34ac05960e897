"""`hlojit.export`, and `hlojit run` on what it writes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import run_program

import hlojit


def test_the_program_runs_what_was_exported(tmp_path):
    table = np.random.default_rng(0).normal(size=(100, 50)).astype(np.float32)

    @hlojit.jit(static_argnames="repeats")
    def function(state, unused, key, repeats, *, scale):
        small = state["half"].astype(float) + state["eighth"].astype(float)
        return jnp.tile(table @ state["x"], repeats) * scale, jax.random.uniform(key), small

    state = {"x": np.ones(50), "half": jnp.ones(2, jnp.bfloat16), "eighth": jnp.ones(2, jnp.float8_e5m2)}
    arguments = state, 1, jax.random.key(3), 2
    files = hlojit.export(function, *arguments, scale=0.5, path=tmp_path / "model.hlo")
    assert len(np.load(files.inputs)) == 6

    done = run_program("run", files.module, "--inputs", files.inputs, "--output", tmp_path / "out.npz")
    assert (done.returncode, done.stderr) == (0, "")
    for found, expected in zip(np.load(tmp_path / "out.npz").values(), function(*arguments, scale=0.5), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("path", "stem"), [("a.hlo", "a"), ("new/a", "new/a"), ("", "module"), ("new/", "new/module")])
def test_paths(path, stem, tmp_path):
    files = hlojit.export(jnp.negative, 2.0, path=f"{tmp_path}/{path}")
    assert files == (tmp_path / f"{stem}.hlo", tmp_path / f"{stem}.npz")
    assert sorted(files.module.parent.iterdir()) == list(files)
    assert hlojit.compile(files.module.read_text())(*np.load(files.inputs).values()) == -2


def test_a_refusal_writes_nothing(tmp_path):
    with pytest.raises(hlojit.ModuleError, match="return the values instead"):
        hlojit.export(lambda x: jax.debug.print("{}", x), 1, path=tmp_path)
    with pytest.raises(hlojit.ArgumentError, match="needs an array"):
        hlojit.export(jnp.sin, jax.ShapeDtypeStruct((), np.float32), path=tmp_path)
    assert not list(tmp_path.iterdir())


def test_paths_that_differ_after_a_dot_get_files_of_their_own(tmp_path):
    files = [hlojit.export(jnp.negative, 1.0, path=tmp_path / f"rate0.{digit}") for digit in (1, 2)]
    assert [file.name for pair in files for file in pair] == [
        "rate0.1.hlo",
        "rate0.1.npz",
        "rate0.2.hlo",
        "rate0.2.npz",
    ]
