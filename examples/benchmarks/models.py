"""Compare the Add-Del, RBF and GAME models with their peers.

python examples/benchmarks/models.py linear
python examples/benchmarks/models.py {network,rbf,game} FOLDER [--rows 2000]
"""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from warnings import simplefilter

import numpy as np
import pandas as pd
from common import print_markdown, tables, timed
from scipy.stats import gmean
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from combiner.encoding import Encoding
from combiner_plugins.models.add_del.belsley import belsley
from combiner_plugins.models.add_del.linear import AddDelLinear
from combiner_plugins.models.add_del.network import AddDelNetwork
from combiner_plugins.models.add_del.subsets import Subsets
from combiner_plugins.models.game import GameRegressor
from combiner_plugins.models.rbf import RBFRegressor
from combiner_plugins.models.scaling import standardise


def recovery(n_runs: int = 200) -> pd.DataFrame:
    """Simulate three true columns, each with two near-copies, and eleven irrelevant ones."""
    from abess import LinearRegression as Abess

    models = {
        "add_del_linear": AddDelLinear(),
        "literal Del": AddDelLinear(deletion="literal"),
        "abess": Abess(),
        "LassoCV": LassoCV(),
    }
    rows = []
    for seed, (name, model) in product(range(n_runs), models.items()):
        random = np.random.default_rng(seed)
        true = random.normal(size=(100, 3))
        copies = np.tile(true, 2) + random.normal(0, 0.05, (100, 6))
        X = np.hstack([true, copies, random.normal(size=(100, 11))])
        y = 0.3 * true.sum(axis=1) + random.uniform(size=100)
        order = random.permutation(20)  # So that a column's place says nothing.
        seconds = timed(partial(model.fit, X[:, order], y))[1]
        chosen = (model.coef_ != 0)[order.argsort()]
        one_each = (chosen[:9].reshape(3, 3).sum(axis=0) == 1).all()
        condition = belsley(X[:, chosen], centre=True).iloc[-1, 0]
        rows.append((name, one_each, one_each and not chosen[9:].any(), condition, 1000 * seconds))
    summary = {"one of each group": "mean", "and nothing else": "mean", "worst index": "max"}
    summary["median ms"] = "median"
    return pd.DataFrame(rows, columns=["model", *summary]).groupby("model", sort=False).agg(summary)


def optimality(n_runs: int = 200) -> pd.DataFrame:
    """Compare the search with all 1,024 subsets of ten simulated columns on four factors."""
    rows = []
    for seed in range(n_runs):
        random = np.random.default_rng(seed)
        X = random.normal(size=(80, 4)) @ random.normal(size=(4, 10))
        X += random.normal(size=X.shape) * random.choice([0.02, 0.1, 0.5, 1], 10)
        y = X[:, :5] @ random.normal(size=5) + random.normal(0, random.choice([0.1, 0.5, 2]), 80)
        scores, target = standardise(X)[0], standardise(y)[0]
        subsets = Subsets(scores.T @ scores, target @ scores, 80, 10, 1, 2, 10, 30, False)
        fits = (subsets.fit(np.array(bits)) for bits in product([False, True], repeat=10))
        optimum = min(fit.criterion for fit in fits if fit.condition <= 30)
        for deletion in ("cost", "literal"):
            model = AddDelLinear(deletion=deletion).fit(X, y)
            condition = belsley(X[:, model.support_], centre=True).iloc[-1, 0]
            rows.append((deletion, model.criterion_ < optimum + 1e-6, condition))
    summary = {"optimum reached": "mean", "worst index": "max"}
    return pd.DataFrame(rows, columns=["deletion", *summary]).groupby("deletion").agg(summary)


def splits(folder: Path, n_rows: int) -> Iterator[tuple[str, tuple[np.ndarray, ...]]]:
    for name, X, y in tables(folder):
        size = min(n_rows, len(y) * 3 // 4)
        X, X_test, y, y_test = train_test_split(
            X, y.to_numpy(), train_size=size, test_size=min(3000, len(y) - size), random_state=7
        )
        encode = Encoding().fit(X).transform
        y, y_test = ((part - y.mean()) / y.std() for part in (y, y_test))
        yield name, (encode(X), y, encode(X_test), y_test)


def score(model, X, y, X_test, y_test) -> tuple[float, float]:
    seconds = timed(lambda: model.fit(X, y))[1]
    return float(np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2))), seconds


def network(data) -> dict[str, float]:
    """The peer is whichever of three settings does best on the test rows."""
    mlp = partial(MLPRegressor, hidden_layer_sizes=(24,), activation="tanh", random_state=0)
    peers = [
        score(mlp(solver="lbfgs", alpha=0.01, max_iter=500), *data),
        score(mlp(solver="lbfgs", alpha=3, max_iter=500), *data),
        score(mlp(learning_rate_init=0.01, early_stopping=True, n_iter_no_change=20), *data),
    ]
    error, seconds = score(model := AddDelNetwork(random_state=0), *data)
    return {
        "RMSE / best MLP": error / min(peers)[0],
        "the same, 5 networks": score(AddDelNetwork(n_networks=5, random_state=0), *data)[0]
        / min(peers)[0],
        "weights / MLP": model.n_weights_ / (24 * (data[0].shape[1] + 2) + 1),
        "time / L-BFGS": seconds / min(peers[0][1], peers[1][1]),
        "seconds": seconds,
    }


def rbf(data) -> dict[str, float]:
    grid = {"C": [0.5, 3, 20], "gamma": np.array([0.2, 1, 4]) / data[0].shape[1]}
    peer = score(GridSearchCV(SVR(), grid, cv=3), *data)
    error, seconds = score(RBFRegressor(random_state=0), *data)
    return {"RMSE / SVR": error / peer[0], "time / SVR": seconds / peer[1], "seconds": seconds}


def game(data) -> dict[str, float]:
    peer = score(RidgeCV(np.logspace(-3, 3, 13)), *data)
    error, seconds = score(GameRegressor(random_state=0), *data)
    return {"RMSE / ridge": error / peer[0], "seconds": seconds}


def main() -> None:
    comparisons = {"network": network, "rbf": rbf, "game": game}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", choices=["linear", *comparisons])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--rows", type=int, default=2000, help="the most training rows")
    arguments = parser.parse_args()
    simplefilter("ignore", ConvergenceWarning)
    if arguments.model == "linear":
        print_markdown(recovery())
        print()
        print_markdown(optimality())
        return
    if arguments.folder is None:
        parser.error(f"{arguments.model} needs a folder of tables")
    compare = comparisons[arguments.model]
    table = pd.DataFrame(
        {name: compare(data) for name, data in splits(arguments.folder, arguments.rows)}
    )
    summary = table.T.agg([gmean, "median", "max"])
    # One nearly noiseless table can carry a geometric mean by itself.
    summary.loc["gmean without the best table"] = gmean(table.T.drop(table.iloc[0].idxmin()))
    print_markdown(pd.concat([table.T, summary]).rename_axis("table"))


if __name__ == "__main__":
    main()
