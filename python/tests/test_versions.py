"""A JAX that has moved an internal gets one clear error."""

import jax
import jax.numpy as jnp
import pytest
from jax._src import stages
from jax._src.lib import xla_client
from support import run_python

import hlojit

ADVICE = "tested with JAX 0.10.2 to 0.12.2"


def test_a_part_that_is_missing_at_import():
    run_python(f"""
        import sys
        from unittest import mock
        import jax, hlojit
        from jax._src import core
        from jax._src.lib import jax_jit
        changes = [
            mock.patch.dict(sys.modules, {{"jax._src.random": None}}),
            mock.patch.object(core, "trace_state_strong_ref", None),
            mock.patch.object(jax_jit, "parse_arguments", lambda args: None),
        ]
        for change in changes:
            with change:
                functions = hlojit.jit, hlojit.export
            for function in functions:
                try:
                    function(abs)
                except hlojit.JaxVersionError as error:
                    assert {ADVICE!r} in str(error) and isinstance(error, ImportError)
                else:
                    sys.exit("no error")
    """)


@pytest.mark.parametrize("lower", [lambda self, **_: object(), lambda self: None], ids=["attribute", "parameter"])
def test_a_part_that_is_missing_at_first_use(lower, monkeypatch, tmp_path):
    monkeypatch.setattr(stages.Traced, "lower", lower)
    with pytest.raises(hlojit.JaxVersionError, match=f"JAX {jax.__version__} .*{ADVICE}"):
        hlojit.jit(lambda x: x)(1)
    with pytest.raises(hlojit.JaxVersionError, match=ADVICE):
        hlojit.export(lambda x: x, 1, path=tmp_path)


def test_a_part_that_is_missing_when_jax_uses_a_result(monkeypatch):
    result = hlojit.jit(lambda x: x)(1)
    monkeypatch.setattr(xla_client, "batched_device_put", lambda: None)
    with pytest.raises(hlojit.JaxVersionError, match=ADVICE):
        jnp.sin(result)


def test_the_mistakes_of_the_user_are_not_blamed_on_jax(tmp_path):
    with pytest.raises(AttributeError):
        hlojit.jit(lambda x: x.missing)(1)
    with pytest.raises(KeyError):
        hlojit.export(lambda x: x["missing"], {}, path=tmp_path)
    for mistake in lambda: hlojit.jit(lambda x: x)(), lambda: hlojit.jit(abs, missing=1), lambda: hlojit.jit(3):
        with pytest.raises(TypeError):
            mistake()
