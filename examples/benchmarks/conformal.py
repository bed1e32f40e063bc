"""Time the conformal predictors beside online-cp and crepes, on simulated rows.

    python examples/benchmarks/conformal.py [FOLDER]

With a folder of tables, also compare the coverage and width of kNN-scaled intervals on them.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_markdown, tables, timed
from crepes import WrapRegressor
from crepes.extras import DifficultyEstimator
from online_cp import ConformalRidgeRegressor
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

from combiner.conformal import InductiveConformalRegressor, RidgeConformalRegressor, run_online
from combiner.encoding import Encoding
from combiner_plugins.reliability.local_error import LocalError

NEIGHBOURS = 25
# The form of the ridge predictor that online-cp has, so that both give the same intervals.
TWO_TAILED = RidgeConformalRegressor(1.0, fit_intercept=False, two_tailed=True)


def simulate(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 10))
    return X, X.sum(axis=1) + np.exp(X[:, 0] / 2) * rng.normal(size=n_rows)


def race(ours, theirs):
    """Return both results and both times in milliseconds."""
    (mine, my_time), (peer, peer_time) = timed(ours, 3), timed(theirs, 3)
    return mine, peer, (1000 * my_time, 1000 * peer_time)


def ridge_batch(n_rows):
    (X, y), queries = simulate(n_rows), simulate(1000, seed=1)[0]
    ours, theirs = clone(TWO_TAILED).fit(X, y), ConformalRidgeRegressor(a=1.0)
    theirs.learn_initial_training_set(X, y)
    bounds, sets, times = race(
        lambda: ours.predict_interval(queries), lambda: [theirs.predict(x) for x in queries]
    )
    np.testing.assert_allclose(bounds, [(s.lower, s.upper) for s in sets], atol=1e-8)
    return times


def online_speeds(n_rows, start=50):
    X, y = simulate(n_rows)

    def theirs():
        model, errors = ConformalRidgeRegressor(a=1.0, warnings=False), 0
        model.learn_initial_training_set(X[:start], y[:start])
        for x, target in zip(X[start:], y[start:], strict=True):
            found, update = model.predict(x, return_update=True)
            errors += not found.lower <= target <= found.upper
            model.learn_one(x, target, precomputed=update)
        return errors

    def by_hand():
        model, errors = clone(TWO_TAILED).fit(X[:start], y[:start]), 0
        for x, target in zip(X[start:, None], y[start:, None], strict=True):
            lower, upper = model.predict_interval(x)[0]
            errors += not lower <= target[0] <= upper
            model.partial_fit(x, target)
        return errors

    def at_once():
        return run_online(TWO_TAILED, X, y, start=start)["error"].sum()

    for name, ours in {"`run_online`": at_once, "A call a step": by_hand}.items():
        our_errors, their_errors, times = race(ours, theirs)
        assert our_errors == their_errors
        yield f"{name}: ridge over {n_rows:,} rows", "online-cp", *times


def our_scaled(model, train, held_out):
    ours = InductiveConformalRegressor(
        model, reliability=LocalError(NEIGHBOURS), calibration_size=0, random_state=0
    )
    return ours.fit(*train).conformalize(*held_out).predict_interval


def crepes_scaled(model, train, held_out):
    X, y = train
    residuals = y - cross_val_predict(model, X, y, cv=5)
    difficulty = DifficultyEstimator().fit(X, residuals=residuals, k=NEIGHBOURS)
    theirs = WrapRegressor(clone(model).fit(X, y))
    theirs.calibrate(*held_out, de=difficulty)
    return lambda queries: theirs.predict_int(queries, confidence=0.9)


def speeds():
    for n_rows in (1000, 10_000):
        yield f"1,000 ridge intervals from {n_rows:,} rows", "online-cp", *ridge_batch(n_rows)
    for n_rows in (1000, 3000):
        yield from online_speeds(n_rows)
    for n_rows in (1000, 10_000):
        yield from scaled_speeds(n_rows)


def scaled_speeds(n_rows):
    job, queries = (Ridge(), simulate(n_rows), simulate(n_rows // 2, 1)), simulate(10_000, 2)[0]
    ours, theirs, times = race(lambda: our_scaled(*job), lambda: crepes_scaled(*job))
    yield f"kNN-scaled: fit on {n_rows:,} rows, calibrate on {n_rows // 2:,}", "crepes", *times
    times = race(lambda: ours(queries), lambda: theirs(queries))[2]
    yield f"kNN-scaled: 10,000 intervals from {n_rows:,} rows", "crepes", *times


def qualities(folder, most_rows=3000):
    model = HistGradientBoostingRegressor(max_iter=30, learning_rate=0.25, max_bins=63)
    for _, table, target in tables(folder):
        rows = np.random.default_rng(0).permutation(len(table))[:most_rows]
        train, held_out, test = np.split(rows, [len(rows) // 2, 3 * len(rows) // 4])
        X, y = Encoding().fit(table.iloc[train]).transform(table), target.to_numpy()
        job = model, (X[train], y[train]), (X[held_out], y[held_out])
        plain = InductiveConformalRegressor(model, calibration_size=0, random_state=0)
        methods = {
            "one width": plain.fit(*job[1]).conformalize(*job[2]).predict_interval,
            "kNN-scaled": our_scaled(*job),
            "crepes, kNN-scaled": crepes_scaled(*job),
        }
        baseline = None
        for name, method in methods.items():
            lower, upper = method(X[test]).T
            miss = np.maximum(lower - y[test], y[test] - upper).clip(0)
            sizes = np.array([np.mean(upper - lower), np.mean(upper - lower + 20 * miss)])
            baseline = sizes if baseline is None else baseline
            yield name, np.mean(miss == 0), *np.log(sizes / baseline)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    speed = pd.DataFrame(speeds(), columns=["Job", "Peer", "combiner, ms", "Peer, ms"])
    speed["Times faster"] = speed["Peer, ms"] / speed["combiner, ms"]
    print_markdown(speed.set_index("Job").round(1))
    if len(sys.argv) > 1:
        relative = ["Width", "Interval score"]
        found = pd.DataFrame(
            qualities(Path(sys.argv[1])), columns=["Method", "Coverage", *relative]
        )
        means = found.groupby("Method", sort=False).mean()
        means[relative] = np.exp(means[relative])
        print()
        print_markdown(means.round(3))
