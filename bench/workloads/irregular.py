"""Sorts, searches, gathers, scatters and sparse products."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .common import Program, f32, f64, integers, workload


@workload
def argsort_million() -> Program:
    return jnp.argsort, (f32(1_000_000),)


@workload
def row_medians() -> Program:
    return lambda x: jnp.median(x, 1), (f32(20_000, 25),)


@workload
def interpolation() -> Program:
    return jnp.interp, (f64(300_000), np.sort(f64(2000)), f64(2000))


@workload
def sparse_product() -> Program:
    def run(values: Any, rows: Any, columns: Any, x: Any) -> Any:
        return jax.ops.segment_sum(values * x[columns], rows, len(x), indices_are_sorted=True)

    return run, (f32(1_000_000), np.sort(integers(50_000, 1_000_000)), integers(50_000, 1_000_000), f32(50_000))


@workload
def embedding_gradient() -> Program:
    return jax.grad(lambda table, ids: jnp.tanh(table[ids].mean(1)).sum()), (
        f32(20_000, 64),
        integers(20_000, 2048, 20),
    )


@workload
def compaction() -> Program:
    return lambda x: x[jnp.nonzero(x > 0.5, size=400_000)], (f32(1_000_000),)


@workload
def particles_to_grid() -> Program:
    def run(x: Any, mass: Any) -> Any:
        cell = jnp.floor(x).astype(jnp.int32)
        grid = jnp.zeros((256, 256), x.dtype)
        for corner in np.array([(0, 0), (0, 1), (1, 0), (1, 1)], np.int32):
            i, j = ((cell + corner) % 256).T
            grid = grid.at[i, j].add(mass * jnp.prod(1 - jnp.abs(x - cell - corner), 1))
        return grid

    return run, (f32(200_000, 2, scale=100), f32(200_000))


@workload
def linear_recurrence_scan() -> Program:
    def combine(a: Any, b: Any) -> Any:
        return a[0] * b[0], b[0] * a[1] + b[1]

    return lambda a, b: lax.associative_scan(combine, (a, b))[1], (np.tanh(f32(4096, 128)), f32(4096, 128))


@workload
def histogram() -> Program:
    return lambda x: jnp.bincount(jnp.clip(x * 30 + 128, 0, 255).astype(jnp.int32), length=256), (f32(2_000_000),)


@workload
def bilinear_sampling() -> Program:
    def run(image: Any, rows: Any, columns: Any) -> Any:
        return jax.scipy.ndimage.map_coordinates(image, [rows, columns], 1, mode="nearest")

    return run, (f32(501, 501), abs(f32(700, 701, scale=150)), abs(f32(700, 701, scale=150)))
