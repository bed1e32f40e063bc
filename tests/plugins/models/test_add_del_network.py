import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.optimize import approx_fprime

from combiner_plugins.models.add_del import network, plots
from combiner_plugins.models.add_del.belsley import belsley
from combiner_plugins.models.add_del.moves import Moves
from combiner_plugins.models.add_del.network import AddDelNetwork
from combiner_plugins.models.add_del.training import Trainer, forward, jacobian


def teacher(n_rows, n_columns=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, n_columns))
    return X, np.tanh(3 * X[:, 0] - 2 * X[:, 1]) - np.tanh(4 * X[:, 2]) + rng.normal(0, 0.1, n_rows)


def error(model):
    X, y = teacher(1000, model.n_features_in_, seed=1)
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.fixture(scope="module")
def fitted():
    X, y = teacher(600)
    table = pd.DataFrame(X, columns=["$a^$", *"bcdef"])
    return AddDelNetwork(random_state=0).fit(table, y)


@pytest.mark.parametrize("share", [0.3, 1])
def test_the_jacobian_matches_finite_differences(share):
    rng = np.random.default_rng(0)
    inputs, weights = np.vstack([rng.normal(size=(3, 9)), np.ones(9)]), rng.normal(size=21)
    edges = np.flatnonzero(rng.uniform(size=21) < share)
    expected = approx_fprime(weights, lambda w: forward(w, inputs)[0], 1e-7).T[edges]
    np.testing.assert_allclose(jacobian(weights, edges, inputs), expected, atol=1e-5)


def test_add_restores_a_missing_edge_and_then_a_missing_unit():
    X, y = teacher(500)
    trainer = Trainer(np.vstack([X.T, np.ones(500)]), y, edge_cost=3)
    moves = Moves(trainer, 100, np.inf, False, np.random.RandomState(0), additions_left=3)
    structure = np.isin(np.arange(17), [0, 6, 7, 16])
    start = trainer.start(structure, 0.5 * structure, 20)
    assert moves.add_edges(moves.add_edges(start)).structure[[1, 2]].all()
    grown = moves.add_unit(start)
    assert grown.structure[15]
    assert grown.criterion < start.criterion - 50


def test_pruning_keeps_the_true_inputs_and_few_weights(fitted):
    sizes = abs(fitted.weights_[0, :-1].reshape(24, -1)[:, :6]).max(axis=0)
    assert sizes[:3].min() > 5 * sizes[3:].max()
    assert fitted.n_weights_ == fitted.path_["size"][-1] < fitted.path_["size"][0] / 4
    assert not fitted.weights_[~fitted.structures_].any()
    assert (np.diff(fitted.path_["criterion"]) <= 1e-3).all()


def test_networks_from_several_seeds_are_averaged():
    X, y = teacher(300)
    random = np.random.RandomState(0)
    singles = [AddDelNetwork(4, random_state=random).fit(X, y).predict(X) for _ in range(3)]
    together = AddDelNetwork(4, n_networks=3, random_state=0).fit(X, y)
    np.testing.assert_allclose(together.predict(X), np.mean(singles, axis=0))


@pytest.mark.parametrize("deletion", ["cost", "literal"])
def test_a_bound_on_the_condition_index_is_met(deletion):
    model = AddDelNetwork(4, max_condition=10, deletion=deletion, random_state=0)
    path = model.fit(*teacher(300)).path_
    assert path["condition"][-1] <= 10 < path["condition"][0]


def test_a_wide_table_stays_under_the_cap_and_its_inputs_are_found():
    model = AddDelNetwork(8, max_weights=60, random_state=0).fit(*teacher(600, 600))
    assert model.path_["size"].max() <= 60
    assert error(model) < 0.15
    with pytest.raises(ValueError, match="raise max_weights"):
        AddDelNetwork(200).fit(*teacher(10))


def test_all_rows_of_a_long_table_train_the_weights(monkeypatch):
    monkeypatch.setattr(network, "SEARCH_ROWS", 200)
    X, y = teacher(5000)
    model = AddDelNetwork(4, random_state=0).fit(X, y)
    assert error(model) < 0.11
    assert model.predict(X, return_std=True)[1].mean() < 1.005 * model.noise_std_


@pytest.mark.parametrize("covariance", ["subsamples", "jackknife"])
def test_subsamples_agree_with_the_hessian_on_the_spread_of_predictions(covariance):
    X, y = teacher(2000)

    def spread(**options):
        model = AddDelNetwork(2, n_subsamples=20, random_state=0, **options).fit(X, y)
        return np.mean(model.predict(X, return_std=True)[1] ** 2 - model.noise_std_**2)

    assert 0.6 < spread(covariance=covariance) / spread() < 1.7


def test_the_graph_has_a_line_for_each_edge_and_names_stay_text(fitted):
    ax = plots.plot_network(fitted, ax=Figure().subplots())
    edges = np.delete(fitted.structures_[0, :-1].reshape(24, -1), -2, axis=1)
    assert len(ax.lines) == edges.sum()
    assert ax.get_yticklabels()[0].get_text() == "$a^$"
    ax.figure.draw_without_rendering()


def test_the_path_and_the_proportions_are_plotted_as_they_are(fitted):
    line, grid, heat = Figure().subplots(3)
    plots.plot_path(fitted, "condition", line)
    np.testing.assert_array_equal(line.lines[0].get_ydata(), fitted.path_["condition"])
    plots.plot_path(fitted, "structure", grid)
    np.testing.assert_array_equal(grid.images[0].get_array()[:, -1], fitted.structures_[0])
    table = belsley(pd.DataFrame(teacher(30, 3)[0], columns=["$a^$", "b", "c"]))
    plots.plot_proportions(table, heat).figure.draw_without_rendering()
    np.testing.assert_array_equal(heat.images[0].get_array(), table.iloc[:, 1:])
    with pytest.raises(ValueError, match="entropy"):
        plots.plot_path(fitted, "loss", line)
