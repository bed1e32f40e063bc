import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from combiner.kernels.neighbours import Neighbours, epanechnikov, neighbour_mean

SHAPES = [(1, 1), (5, 1), (65, 2), (129, 3), (3000, 4), (50, 9), (700, 100), (9000, 20)]
KINDS = {
    "plain": lambda X: X,
    "ties": np.round,
    "identical": np.zeros_like,
    "far from the origin": lambda X: X + 1e8,
    "tiny": lambda X: X * 1e-30,
    "two distant clusters": lambda X: X + 1e5 * (X[:, :1] > 0),
    "one wild row": lambda X: np.vstack([X[:1] * 1e25, X[1:]]),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rows", "features"), SHAPES)
def test_search_equals_brute_force(rows, features, kind):
    X = KINDS[kind](np.random.default_rng(rows).normal(size=(rows + 20, features)))
    points, queries = X[:rows], np.vstack([X[rows:], X[:3], X[-1:] * 1e6, X[-1:] * 1e45])
    index, true = Neighbours(points), cdist(queries, points)
    for k in (1, 20, 150):
        distances, positions = index.query(queries, k)
        np.testing.assert_allclose(distances, np.sort(true)[:, :k], rtol=1e-12)
        np.testing.assert_allclose(distances, np.take_along_axis(true, positions, 1), rtol=1e-12)
        assert np.diff(np.sort(positions)).all()


@pytest.mark.parametrize("features", [3, 16])
def test_ties_fall_alike_in_any_batch_and_for_any_k(features):
    X = np.random.default_rng(0).integers(3, size=(9300, features)) / 7
    index, queries = Neighbours(X[:9000]), X[9000:]
    together = index.query(queries, 10)[1]
    np.testing.assert_array_equal(together, [index.query(q[None], 10)[1][0] for q in queries])
    np.testing.assert_array_equal(together, index.query(queries, 40)[1][:, :10])


def test_other_metrics_and_pickling():
    X = np.random.default_rng(0).normal(size=(60, 3))
    for metric in ("euclidean", "cityblock"):
        index = Neighbours(X[:50], metric)
        index.query(X, 1)
        positions = pickle.loads(pickle.dumps(index)).query(X[50:], 4)[1]
        np.testing.assert_array_equal(positions, cdist(X[50:], X[:50], metric).argsort()[:, :4])


def test_bad_queries_are_refused():
    index = Neighbours(np.zeros((4, 2)))
    with pytest.raises(ValueError, match="at least 1"):
        index.query(np.zeros((1, 2)), 0)
    with pytest.raises(ValueError, match="Expected 2 features"):
        index.query(np.zeros((1, 3)), 1)


def test_kernel_and_mean():
    weights = epanechnikov(np.array([[0.0, 1, 2], [0, 0, 0]]))
    np.testing.assert_allclose(weights, [[4 / 7, 3 / 7, 0], [1 / 3] * 3], atol=2e-3)
    means = neighbour_mean(np.array([[1.0], [5.0]]), np.array([[0, 1]]), np.array([[3.0, 1.0]]))
    assert means == 2
