"""Programs written with popular libraries give the same results after one word changes."""

import runpy

import jax.numpy as jnp
import numpy as np
import pytest
from support import ROOT, assert_like_jax

import hlojit
from workloads import WORKLOADS, diffrax_explicit


@pytest.mark.parametrize("workload", WORKLOADS)
def test_same_results(workload):
    function, arguments = workload(1)
    assert_like_jax(function, *arguments, tolerance=1e-3)


def test_a_failed_solve_says_why():
    solve, _ = diffrax_explicit(1)
    with pytest.raises(hlojit.RunError, match="maximum number of solver steps"):
        hlojit.jit(solve)(jnp.nan)


def test_the_cache_of_gpt2_changes_no_token():
    gpt2 = runpy.run_path(str(ROOT / "examples/gpt2.py"))
    config = gpt2["Config"](layers=1, heads=2, width=8, positions=16, epsilon=1e-5)
    shapes = {"wte": (50, 8), "wpe": (16, 8), "ln_f": (8,), "h.0.ln_1": (8,), "h.0.ln_2": (8,)}
    shapes |= {
        "h.0.attn.c_attn": (8, 24),
        "h.0.attn.c_proj": (8, 8),
        "h.0.mlp.c_fc": (8, 32),
        "h.0.mlp.c_proj": (32, 8),
    }
    random = np.random.default_rng(0)
    weights = {f"{name}.weight": jnp.asarray(random.normal(size=shape)) for name, shape in shapes.items()}
    weights |= {f"{name}.bias": jnp.zeros(shape[-1]) for name, shape in shapes.items()}

    tokens = gpt2["generate"](hlojit.jit, config, weights, [1, 2], 10).tokens
    assert len(set(tokens)) > 1
    assert gpt2["generate"](hlojit.jit, config, weights, [1, 2, *tokens[:6]], 4).tokens == tokens[6:]
