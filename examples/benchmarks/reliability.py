"""Measures the reliability estimators and the textbook rules. Run it on one thread.

python examples/benchmarks/reliability.py shortcuts       closed forms against refits
python examples/benchmarks/reliability.py memory          dens and cnk on 100,000 rows
python examples/benchmarks/reliability.py rules           dw and ds against deskit
python examples/benchmarks/reliability.py ranking FOLDER  rank correlation with the true error
"""

import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_markdown, tables, timed
from sklearn.datasets import make_friedman1
from sklearn.linear_model import BayesianRidge, Ridge

from combiner import Column, Combiner, make_model
from combiner.encoding import Encoding
from combiner_plugins.reliability.lcv import Lcv
from combiner_plugins.reliability.sensitivity import SeBias, SeVar


def shortcuts() -> pd.DataFrame:
    """Time `predict_reliability` for Ridge on 2,000 simulated rows of 10 features."""
    X, y = make_friedman1(4000, noise=1.0, random_state=0)
    records = {}
    for estimator in (SeVar, Lcv):
        scores, seconds = [], []
        for fast, queries in ((True, X[2000:]), (False, X[2000:2020])):
            reliability = [estimator(shortcuts=fast, max_rows=1)]
            model = Combiner([Ridge()], reliability=reliability, rule="mean")
            model.fit(X[:2000], y[:2000])
            table, time = timed(partial(model.predict_reliability, queries), repeats=3)
            scores.append(table.to_numpy()[:20])
            seconds.append(time / len(queries))
        records[estimator.label] = {
            "closed form, µs a row": 1e6 * seconds[0],
            "refits, µs a row": round(1e6 * seconds[1]),
            "speed-up": round(seconds[1] / seconds[0]),
            "largest difference": np.abs(scores[0] - scores[1]).max(),
        }
    return pd.DataFrame.from_dict(records, orient="index").rename_axis("estimator")


def memory() -> pd.DataFrame:
    """Fit on 100,000 simulated rows of 10 features, and score as many new ones."""
    X, y = make_friedman1(200_000, noise=1.0, random_state=0)
    records = {}
    for name in ("dens", "cnk"):
        model = Combiner(["ridge"], reliability=[name], rule="mean", random_state=0)
        model.fit(X[:100], y[:100])  # loads the compiled code
        record = records[name] = {}
        for stage, call in (
            ("fit", partial(model.fit, X[:100_000], y[:100_000])),
            ("scores", partial(model.predict_reliability, X[100_000:])),
        ):
            tracemalloc.start()
            record[f"{stage}, s"] = round(timed(call)[1], 1)
            record[f"{stage}, peak MB"] = round(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
    return pd.DataFrame.from_dict(records, orient="index").rename_axis("estimator")


def rules() -> pd.DataFrame:
    """Give how many times faster `predict` is than deskit's: 6 simulated members, k = 20."""
    from deskit import DEWSI, OLA

    random, records = np.random.default_rng(0), {}
    for features in (4, 9, 20, 50):
        X = random.normal(size=(42_000, features))
        y = X.sum(axis=1)
        given = y[:, None] + random.normal(size=(len(X), 6)) * np.exp(
            np.tanh(X[:, np.arange(6) % 4])
        )
        table, members = np.hstack([given, X]), [Column(j) for j in range(6)]
        for fitted in (4_000, 40_000):
            record = records[features, fitted] = {}
            for name, peer in (("dw", DEWSI), ("ds", OLA)):
                ours = Combiner(members, rule=name, cv="prefit")
                ours.fit(table[:fitted], y[:fitted])
                theirs = peer(task="regression", k=20)
                theirs.fit(X[:fitted], y[:fitted], dict(enumerate(given[:fitted].T)))
                for asked, repeats in ((2000, 3), (1, 100)):
                    by_member = dict(enumerate(given[-asked:].T))
                    _, own = timed(partial(ours.predict, table[-asked:]), repeats)
                    _, other = timed(partial(theirs.predict, X[-asked:], by_member), repeats)
                    record[f"{name}, {asked} asked"] = round(other / own, 1)
    return pd.DataFrame.from_dict(records, orient="index").rename_axis(["features", "rows"])


def ranking(folder: str) -> pd.DataFrame:
    """Average Spearman's correlation with the absolute error on 100 new rows of each table."""
    cheap = ["ridge", "knn", "tree"]
    forest = ("forest", make_model("forest", n_estimators=30))
    plain = ["local_error", "disagreement", "cnk", "dens", "mahalanobis", "posterior_std"]
    plain += ["boosting_opinion", "rbf_opinion", "kernel_opinion"]
    # Only new rows are scored here, so `fit` need not spend refits on the reference rows.
    by_row = [SeVar(max_rows=1), SeBias(max_rows=1), Lcv(max_rows=1)]
    models = [
        Combiner([*cheap, forest, ("bayesian ridge", BayesianRidge())], reliability=plain),
        Combiner([*cheap, forest], reliability=["bagv"], cv=[(range(50), range(50, 60))]),
        Combiner(cheap, reliability=by_row),
    ]
    correlations = []
    for _, X, y in tables(Path(folder)):
        order = np.random.default_rng(0).permutation(len(y))[:400]
        features = Encoding().fit(X.iloc[order[100:]]).transform(X.iloc[order])
        targets, found = y.to_numpy()[order], {}
        for model in models:
            model.set_params(rule="mean", random_state=0).fit(features[100:], targets[100:])
            for (estimator, member), score in model.predict_reliability(features[:100]).items():
                if score.notna().any():
                    predictions = model.named_estimators_[member].predict(features[:100])
                    found[estimator, member] = spearman(score, np.abs(targets[:100] - predictions))
        correlations.append(pd.Series(found))
    mean = pd.concat(correlations, axis=1).mean(axis=1).unstack()
    shown = mean.map(lambda value: "" if np.isnan(value) else f"{value:.2f}")
    return shown.rename_axis(f"estimator, {len(correlations)} tables")


def spearman(score: pd.Series, errors: np.ndarray) -> float:
    """Return 0 for a score that varies only by rounding, as it ranks nothing."""
    varies = score.max() - score.min() > 1e-5 * score.abs().max()
    return score.corr(pd.Series(errors), method="spearman") if varies else 0.0


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shortcuts, memory, rules, ranking)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    print_markdown(parts[sys.argv[1]](*sys.argv[2:]))
