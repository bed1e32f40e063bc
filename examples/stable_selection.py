"""Repeat the experiments of Tokmakova's talk on stable model selection.

    python examples/stable_selection.py [TABLE.csv] [-o FIGURE.png]

The collinear design is simulated. TABLE is numeric, with the target last; the talk used UCI's
wine quality. Without it, a simulated table stands in.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import make_friedman1
from sklearn.model_selection import train_test_split

from combiner_plugins.models.add_del.belsley import belsley
from combiner_plugins.models.add_del.linear import AddDelLinear
from combiner_plugins.models.add_del.network import AddDelNetwork
from combiner_plugins.models.add_del.plots import plot_network, plot_path, plot_proportions


def collinear_design(seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """y = 0.3 (x3 + x5 + x6) + U[0, 1], with two near-copies of each true column."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(100, 14)), columns=[f"x{j}" for j in range(1, 15)])
    for name in ("x3", "x5", "x6"):
        for copy in "ab":
            X[name + copy] = X[name] + random.normal(0, 0.05, len(X))
    return X, 0.3 * (X["x3"] + X["x5"] + X["x6"]) + random.uniform(size=len(X))


def error_against_subsamples(X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """Estimate the weights' covariance from b subsamples, and refit with it as the prior's.

    The last two columns compare standard errors from subsamples with the Hessian's.
    """
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    hessian = AddDelLinear().fit(X, y)
    design, test = (hessian.transform(part) - hessian.means_ for part in (X, X_test))
    noise, rows = hessian.noise_std_**2, {}
    for b in (b for b in (2, 3, 5, 10, 20, 50, 100) if b <= len(y)):
        spread, jackknife = (
            AddDelLinear(covariance=source, n_subsamples=b).fit(X, y).covariance_
            for source in ("subsamples", "jackknife")
        )
        prior = spread * (b - 1)  # WW'/b, as on the slides. Its rank is below b: never invert it.
        system = prior @ design.T @ design + noise * np.eye(len(prior))
        weights = np.linalg.solve(system, prior @ design.T @ (y - y.mean()).to_numpy())
        rows[b] = {
            "training RMSE": np.sqrt(np.mean((y - y.mean() - design @ weights) ** 2)),
            "test RMSE": np.sqrt(np.mean((y_test - y.mean() - test @ weights) ** 2)),
            "subsamples / Hessian": np.mean(spread.diagonal() / hessian.covariance_.diagonal())
            ** 0.5,
            "jackknife / Hessian": np.mean(jackknife.diagonal() / hessian.covariance_.diagonal())
            ** 0.5,
        }
    return pd.DataFrame(rows).T.rename_axis("subsamples")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", nargs="?", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("stable_selection.png"))
    arguments = parser.parse_args()
    figure = Figure(figsize=(15, 9), layout="constrained")
    axes = figure.subplots(2, 3).ravel()

    X, y = collinear_design(seed=0)
    model = AddDelLinear().fit(X, y)
    print("Simulated: y = 0.3 (x3 + x5 + x6) + U[0, 1]. Chosen:")
    print(pd.Series(model.coef_, X.columns)[model.support_].round(3).to_string())
    diagnostics = belsley(X, centre=True)
    print(f"Condition index: {diagnostics.iloc[-1, 0]:.1f} before, {model.condition_:.1f} after\n")
    plot_proportions(diagnostics, axes[0]).set_title("Simulated design: variance proportions")
    plot_path(model, "criterion", axes[1]).set_title("The criterion along the path")
    plot_path(model, "structure", axes[2]).set_title("Columns in the model")
    plot_path(model, "entropy", axes[3]).set_title("Entropy of the change in a cycle")

    if arguments.table:
        table = pd.read_csv(arguments.table, sep=None, engine="python")
        name, X, y = arguments.table.name, table.iloc[:, :-1], table.iloc[:, -1]
    else:
        features, target = make_friedman1(1000, noise=1, random_state=0)
        name, X, y = "Simulated table", pd.DataFrame(features), pd.Series(target)
    errors = error_against_subsamples(X, y)
    print(name, errors.round(3).to_string(), sep="\n")
    errors.iloc[:, :2].plot(ax=axes[4], logx=True, marker="o")
    axes[4].set_title(name, parse_math=False)
    network = AddDelNetwork(random_state=0).fit(X, y)
    plot_network(network, ax=axes[5]).set_title(f"A network of {network.n_weights_:.0f} weights")
    figure.savefig(arguments.output)


if __name__ == "__main__":
    main()
