import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from combiner import Column
from combiner.engine.crossfit import cross_fit
from combiner.kernels.forest import forest_means
from combiner.kernels.growing import random_tree
from combiner.kernels.trees import as_inputs


def forest(X, y, values, groups=None):
    _, evidence = cross_fit([Column(0)], np.c_[y + X[:, 0], X], y, groups=groups, cv="prefit")
    return forest_means(evidence.reference, X, y[:, None], values, pairs=5)


def walk(trees, root, row):
    node = root
    while trees.child[node] != node:
        node = trees.child[node] + (np.float32(row[trees.feature[node]]) > trees.threshold[node])
    return node


def test_the_trees_equal_a_literal_walk_and_their_leaves_are_means(curve):
    X, y, fresh = curve
    trees, held_out = forest(X, y, np.c_[y, np.ones(len(y))])
    expected = [sum(trees.values[walk(trees, root, row)] for root in trees.roots) for row in fresh]
    assert_allclose(trees(fresh), expected, atol=1e-6)
    for rows in (fresh[:3], np.tile(fresh, (30, 1))[:600]):  # a few rows, and several blocks
        literal = [[walk(trees, root, row) for row in rows] for root in trees.roots]
        assert trees.leaves(rows).tolist() == literal
        assert_allclose(trees(rows), trees.values[literal].sum(axis=0), atol=1e-5)
    assert_allclose(trees(fresh)[:, 1], 1, atol=1e-5)
    assert np.corrcoef(held_out[:, 0], y)[0, 1] > 0.8


def test_no_row_is_judged_by_its_own_group(curve):
    X, y, _ = curve
    groups = np.arange(len(y)) % 20
    _, shares = forest(X, y, np.eye(20)[groups], groups)
    assert not shares[np.arange(len(y)), groups].any()
    assert_allclose(shares.sum(axis=1), 1, atol=1e-5)


def test_a_tree_finds_a_rare_level_and_respects_its_limits():
    random = np.random.default_rng(0)
    X = as_inputs(np.c_[random.normal(size=(1000, 3)), np.arange(1000) % 97 == 5])
    options = {"min_leaf": 7, "share_tried": 1.0, "max_depth": 3}
    tree = random_tree(X.T.copy(), X[:, 3:].copy(), np.arange(1000), random, **options)
    assert tree.feature[0] == 3
    tree = random_tree(X.T.copy(), X[:, :1].copy(), np.arange(1000), random, **options)
    assert tree.depth == 3
    assert np.unique(tree.leaves(X), return_counts=True)[1].min() >= 7


@pytest.mark.parametrize("array", ["feature", "child", "roots"])
def test_damaged_indices_are_refused_on_loading(curve, array):
    trees, _ = forest(*curve[:2], curve[1][:, None])
    getattr(trees, array)[0] = 10**6
    with pytest.raises(ValueError, match="out of bounds"):
        pickle.loads(pickle.dumps(trees))
