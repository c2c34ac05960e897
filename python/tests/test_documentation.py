"""The snippets of the documentation run as written, and so do the examples."""

import re
import runpy

import jax.numpy as jnp
import numpy as np
import pytest
from support import ROOT, run_python

import hlojit

SNIPPETS = {
    page.name: snippets
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if (snippets := re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))
}


@pytest.mark.parametrize("page", SNIPPETS)
def test_snippets(page, tmp_path):
    run_python(*SNIPPETS[page], cwd=tmp_path)


def test_data_parallel_training():
    script = ROOT / "examples/data_parallel_training.py"
    assert "The losses fall alike" in run_python(f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')")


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
