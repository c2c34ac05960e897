"""Generates text with GPT-2 and a key-value cache, once under `hlojit.jit` and once under `jax.jit`.

    pip install '.[jax]' huggingface_hub safetensors 'tokenizers>=1'
    python examples/gpt2.py "The history of the city begins with"

The first run downloads 350 MB of weights from Hugging Face.
"""

import argparse
import functools
import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import CompiledTokenizer, Tokenizer

import hlojit

Weights = dict[str, jax.Array]
# The keys and the values of one layer, each by head, position and feature.
LayerCache = tuple[jax.Array, jax.Array]


@dataclass(frozen=True)
class Config:
    layers: int
    heads: int
    width: int
    positions: int
    epsilon: float


@dataclass(frozen=True)
class Generation:
    tokens: list[int]
    seconds_to_first: float
    tokens_per_second: float


def load(model: str) -> tuple[Config, Weights, CompiledTokenizer]:
    settings = json.loads(Path(hf_hub_download(model, "config.json")).read_text())
    config = Config(*(settings[key] for key in ("n_layer", "n_head", "n_embd", "n_positions", "layer_norm_epsilon")))
    stored = load_file(hf_hub_download(model, "model.safetensors"))
    weights = {name.removeprefix("transformer."): jnp.asarray(array) for name, array in stored.items()}
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json")).compile()
    return config, jax.block_until_ready(weights), tokenizer


def linear(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def layer_norm(config: Config, weights: Weights, name: str, x: jax.Array) -> jax.Array:
    standard = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + config.epsilon)
    return standard * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attend(config: Config, projected: jax.Array, cache: LayerCache, start: jax.Array) -> tuple[jax.Array, LayerCache]:
    """Adds the tokens from position `start` on to the cache, and lets each look at those up to itself."""
    count = len(projected)
    queries, new_keys, new_values = projected.reshape(count, 3, config.heads, -1).transpose(1, 2, 0, 3)
    keys = jax.lax.dynamic_update_slice_in_dim(cache[0], new_keys, start, axis=1)
    values = jax.lax.dynamic_update_slice_in_dim(cache[1], new_values, start, axis=1)
    scores = jnp.einsum("hqf,hkf->hqk", queries, keys) * keys.shape[-1] ** -0.5
    is_visible = jnp.arange(keys.shape[1]) <= start + jnp.arange(count)[:, None]
    shares = jax.nn.softmax(jnp.where(is_visible, scores, -jnp.inf))
    return jnp.einsum("hqk,hkf->qhf", shares, values).reshape(count, -1), (keys, values)


def predict(
    config: Config, weights: Weights, tokens: jax.Array, start: jax.Array, caches: list[LayerCache]
) -> tuple[jax.Array, list[LayerCache]]:
    """Reads `tokens` from position `start` on. Returns the likeliest next one, in an array of one, and the caches."""
    norm = functools.partial(layer_norm, config, weights)
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][start + jnp.arange(len(tokens))]
    updated = []
    for layer, cache in enumerate(caches):
        name = f"h.{layer}"
        mixed, cache = attend(config, linear(weights, f"{name}.attn.c_attn", norm(f"{name}.ln_1", x)), cache, start)
        updated.append(cache)
        x += linear(weights, f"{name}.attn.c_proj", mixed)
        hidden = jax.nn.gelu(linear(weights, f"{name}.mlp.c_fc", norm(f"{name}.ln_2", x)))
        x += linear(weights, f"{name}.mlp.c_proj", hidden)
    return jnp.argmax(weights["wte.weight"] @ norm("ln_f", x[-1]), keepdims=True), updated


def generate(jit: Callable[..., Any], config: Config, weights: Weights, prompt: list[int], count: int) -> Generation:
    step = jit(functools.partial(predict, config), donate_argnums=3)
    shape = (config.heads, len(prompt) + count, config.width // config.heads)
    caches = [(jnp.zeros(shape), jnp.zeros(shape)) for _ in range(config.layers)]
    # Neither contender may profit from what the other has traced.
    jax.clear_caches()

    latest, position = np.array(prompt, np.int32), 0
    tokens, times = [], [time.perf_counter()]
    for _ in range(count):
        (latest, caches), position = step(weights, latest, position, caches), position + len(latest)
        tokens.append(np.asarray(latest).item())
        times.append(time.perf_counter())
    # The first call compiles for the prompt, and the second for a single token.
    return Generation(tokens, times[1] - times[0], (count - 2) / (times[-1] - times[2]))


def main() -> None:
    parser = argparse.ArgumentParser(description="Generates text with GPT-2 under hlojit.jit and jax.jit.")
    parser.add_argument("prompt", nargs="?", default="The history of the city begins with")
    parser.add_argument("--tokens", type=int, default=40, help="how many tokens to generate")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a GPT-2 model on Hugging Face")
    options = parser.parse_args()

    config, weights, tokenizer = load(options.model)
    prompt = list(tokenizer.encode(options.prompt).ids)
    if not prompt or not 3 <= options.tokens <= config.positions - len(prompt):
        parser.error(f"expected a prompt and at least 3 new tokens, with at most {config.positions} tokens in all")

    ours, theirs = (generate(jit, config, weights, prompt, options.tokens) for jit in (hlojit.jit, jax.jit))
    print(tokenizer.decode(prompt + ours.tokens), end="\n\n")
    for name, run in ("hlojit.jit", ours), ("jax.jit", theirs):
        print(f"{name:10}  first token after {run.seconds_to_first:.2f} s, then {run.tokens_per_second:.1f} tokens/s")
    if ours.tokens != theirs.tokens:
        sys.exit(f"The tokens differ. Those of jax.jit read:\n{tokenizer.decode(prompt + theirs.tokens)}")
    print(f"All {options.tokens} tokens are the same.")


if __name__ == "__main__":
    main()
