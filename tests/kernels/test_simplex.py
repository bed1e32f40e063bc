from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from combiner.kernels.simplex import convex_weights, local_weights, outer_products


def by_brute_force(covariance):
    """Try every set of members, and keep the best whose weights are all positive."""
    count, found = len(covariance), []
    for size in range(1, count + 1):
        for chosen in map(list, combinations(range(count), size)):
            weights = np.zeros(count)
            weights[chosen] = np.linalg.solve(covariance[np.ix_(chosen, chosen)], np.ones(size))
            found.append(weights / weights.sum())
    return min((w for w in found if w.min() >= 0), key=lambda w: w @ covariance @ w)


@pytest.mark.parametrize("seed", range(30))
def test_both_solvers_equal_brute_force(seed):
    random = np.random.default_rng(seed)
    count = random.integers(1, 7)
    residuals = random.normal(size=(12, count)) + random.normal(size=(12, 1))
    residuals *= random.uniform(0.3, 3, count) * 10.0 ** random.integers(-9, 9)
    expected = by_brute_force(residuals.T @ residuals)
    assert_allclose(convex_weights(residuals, np.ones(12)), expected, atol=1e-4)
    packed = outer_products(residuals).mean(axis=0, keepdims=True)
    for start in (np.eye(count)[0], random.dirichlet(np.ones(count))):
        assert_allclose(local_weights(packed, start)[0], expected, atol=1e-4)


@pytest.mark.parametrize("column", [np.arange(5.0), np.zeros(5)])
def test_identical_members_share_their_weight(column):
    residuals = np.c_[column, column]
    assert_allclose(convex_weights(residuals, np.ones(5)), 0.5)
    packed = outer_products(residuals).mean(axis=0, keepdims=True)
    assert_allclose(local_weights(packed, np.array([1.0, 0])), 0.5, atol=1e-6)
