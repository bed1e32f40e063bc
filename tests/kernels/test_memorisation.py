import numpy as np
import pytest
from scipy.stats import qmc

from combiner.kernels.memorisation import booster_has_seen, forest_has_seen


def boost(X, y, trees=60, rate=0.1, penalty=0.0):
    """Boost trees of three random cuts, and return a function that gives rows their stages."""
    random, fitted, parts = np.random.default_rng(0), np.full(len(y), y.mean()), []

    def leaf(rows, columns, cuts):
        return (rows[:, columns] > cuts) @ [1, 2, 4]

    for _ in range(trees):
        columns, cuts = random.integers(X.shape[1], size=3), random.uniform(0.1, 0.9, 3)
        found = leaf(X, columns, cuts)
        sums, counts = np.bincount(found, y - fitted, 8), np.bincount(found, minlength=8)
        values = rate * sums / np.maximum(counts + penalty, 1)
        fitted += values[found]
        parts.append((columns, cuts, values))
    return lambda rows: y.mean() + np.cumsum([v[leaf(rows, j, c)] for j, c, v in parts], axis=0).T


@pytest.mark.parametrize("penalty", [0, 3])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_boosting_shows_its_own_rows_and_targets_only(penalty, precision):
    random = np.random.default_rng(0)
    X = random.random((2000, 8))
    y, again = np.sin(6 * X[:, 0]) + random.normal(size=(2, 2000))
    stages = boost(X[:1000], y[:1000], penalty=penalty)(X).astype(precision)
    for rows, seen in [(np.s_[:1000], True), (np.s_[:900], True), (np.s_[1000:], False)]:
        assert booster_has_seen(stages[rows], y[rows], X[rows]) is seen
    assert not booster_has_seen(stages[:1000], again[:1000], X[:1000])


@pytest.mark.parametrize("design", ["grid", "sobol"])
def test_a_fresh_design_without_noise_is_not_taken_for_the_training_rows(design):
    X = np.random.default_rng(0).random((20_000, 2))
    grid = (np.indices((32, 32)).reshape(2, -1).T + 0.5) / 32
    fresh = grid if design == "grid" else qmc.Sobol(2, seed=0).random(1024)
    stages = boost(X, np.sin(6 * X).sum(axis=1), rate=0.02)(fresh)
    y = np.sin(6 * fresh).sum(axis=1)
    assert not booster_has_seen(stages, y, fresh)


@pytest.mark.parametrize("repeats", [0.5, 1, 2, 4, 8, 50])
def test_a_lookup_table_may_be_right_on_fresh_rows(repeats):
    """One leaf for each cell of a table without noise. A new cell falls in a neighbour's leaf."""
    random = np.random.default_rng(0)
    for cells in (10, 30, 100, 1000):
        targets = random.normal(size=cells)
        for _ in range(20):
            trained, fresh = random.integers(cells, size=(2, int(repeats * cells)))
            known, sizes = np.unique(trained, return_counts=True)
            nodes = np.searchsorted(known, fresh).clip(max=len(known) - 1)[:, None]
            outputs, totals = targets[known][nodes], np.array([len(trained)])
            draws = np.ones(nodes.shape)
            assert not forest_has_seen(nodes, outputs, sizes[nodes], totals, draws, targets[fresh])
