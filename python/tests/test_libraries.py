"""Programs written with popular libraries give the same results after one word changes."""

import jax
import pytest
from support import assert_like_jax

import hlojit
from workloads import WORKLOADS, diffrax_explicit


@pytest.mark.parametrize("workload", WORKLOADS)
def test_same_results(workload):
    function, arguments = workload(1)
    assert_like_jax(function, *arguments, tolerance=1e-3)


def test_a_failed_solve_says_why():
    solve, _ = diffrax_explicit(1)
    with pytest.raises(hlojit.RunError, match="maximum number of solver steps"):
        hlojit.jit(solve)(jax.numpy.nan)
