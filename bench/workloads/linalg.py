"""Factorisations, large and batched, and Fourier transforms."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import linalg

from .common import Program, f32, f64, workload


def positive_definite(a: np.ndarray) -> np.ndarray:
    return (a @ a.swapaxes(-1, -2) / a.shape[-1] + np.eye(a.shape[-1])).astype(a.dtype)


@workload
def gaussian_process() -> Program:
    def evidence(scale: Any, x: Any, y: Any) -> Any:
        factor = jnp.linalg.cholesky(jnp.exp(-scale * jnp.sum((x[:, None] - x) ** 2, -1)) + 0.1 * jnp.eye(len(x)))
        return y @ linalg.cho_solve((factor, True), y) + 2 * jnp.log(jnp.diag(factor)).sum()

    return jax.value_and_grad(evidence), (np.float64(0.5), f64(700, 4), f64(700))


@workload
def solve_1000() -> Program:
    return jnp.linalg.solve, (f64(1000, 1000) + 40 * np.eye(1000), f64(1000, 20))


@workload
def qr_tall_f32() -> Program:
    return lambda a: tuple(map(jnp.abs, jnp.linalg.qr(a))), (f32(2000, 200),)


@workload
def matrix_root_f32() -> Program:
    def run(a: Any) -> Any:
        values, vectors = jnp.linalg.eigh(a)
        return (vectors * jnp.sqrt(values)) @ vectors.T

    return run, (positive_definite(f32(400, 400)),)


@workload
def polar_by_svd_f32() -> Program:
    def run(a: Any) -> Any:
        left, _, right = jnp.linalg.svd(a, full_matrices=False)
        return left @ right

    return run, (f32(500, 250),)


@workload
def batched_inverse_6() -> Program:
    return jnp.linalg.inv, (positive_definite(f32(10_000, 6, 6)),)


@workload
def batched_cholesky_32() -> Program:
    return lambda a, b: linalg.solve_triangular(jnp.linalg.cholesky(a), b, lower=True), (
        positive_definite(f64(500, 32, 32)),
        f64(500, 32, 8),
    )


@workload
def batched_eigenvalues_3() -> Program:
    return jnp.linalg.eigvalsh, (positive_definite(f32(20_000, 3, 3)),)


@workload
def matrix_exponential() -> Program:
    return linalg.expm, (f64(200, 200, scale=0.1),)


@workload
def complex_product() -> Program:
    return jnp.matmul, (f64(400, 400) + 1j * f64(400, 400), f64(400, 400) + 1j * f64(400, 400))


@workload
def fourier_3d() -> Program:
    return lambda x, k: jnp.fft.irfftn(jnp.fft.rfftn(x) * k), (f32(96, 96, 96), f32(96, 96, 49))


@workload
def batched_small_products() -> Program:
    return jnp.matmul, (f32(100_000, 3, 3), f32(100_000, 3, 3))
