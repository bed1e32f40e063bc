"""Accuracy and intervals beside the peers, on a folder of CSV tables that end in `target`.

python examples/benchmarks/accuracy.py FOLDER [--seed 100] [--jobs 2]
python examples/benchmarks/accuracy.py FOLDER --against RECORDED.csv --seed 0

The first form gives every method the same members' predictions. The second scores `Combiner()` on
the raw tables against another system's `rmse` and `fit_cpu_seconds`, recorded by `set`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_peers import crepes_intervals, peer_predictions
from common import print_markdown, tables, timed
from scipy.stats import rankdata, spearmanr
from threadpoolctl import threadpool_limits

from combiner import Combiner
from combiner.engine.chain import make_chain
from combiner.engine.crossfit import cross_fit
from combiner.parallel import run_jobs
from combiner.simulation.contest import KnownScores
from combiner_plugins.rules.auto import Auto

SIMPLE = ["ridge", "knn", "svr", "tree"]
POOLS = {"strong": [*SIMPLE, "forest", "boosting"], "simple": SIMPLE}
OPINIONS = ["boosting_opinion", "rbf_opinion", "kernel_opinion"]
CHANGES = {
    "Without the correction": {"correct_bias": False},
    "Without reliability estimators": {"reliability": []},
    **{
        f"Without `{left}`": {"reliability": [*(o for o in OPINIONS if o != left), "outlying"]}
        for left in OPINIONS
    },
    "Without the local covariance": {"rule": Auto(covariance=False)},
    "Without the feature gate": {"rule": Auto(feature_gate=False)},
    "Global weights, with the correction": {"rule": "global", "correct_bias": True},
    "With `local_error` and `cnk` too": {
        "reliability": [*OPINIONS, "outlying", "local_error", "cnk"]
    },
}


def split(X, y, seed):
    """Return three quarters of the rows to learn from, at most 4,000, and up to 3,000 to test."""
    order = np.random.RandomState(seed).permutation(len(y))[:7000]
    train, test = np.split(order, [min(4000, 3 * len(order) // 4)])
    return X.iloc[train], y.to_numpy()[train], X.iloc[test], y.to_numpy()[test]


def interval_record(y, prediction, difficulty, bounds):
    lower, upper = bounds.T
    outside = np.maximum(np.maximum(lower - y, y - upper), 0)
    fifth = (5 * (rankdata(difficulty, "ordinal") - 1) // len(y)).astype(int)
    by_fifth = np.bincount(fifth, outside == 0) / np.bincount(fifth)
    return {
        "score": np.mean(upper - lower + 2 / 0.1 * outside),
        "coverage": np.mean(outside == 0),
        "rank": spearmanr(difficulty, np.abs(y - prediction))[0],
        "lowest fifth": by_fifth.min() if len(y) >= 1800 else np.nan,
        "highest fifth": by_fifth.max() if len(y) >= 1800 else np.nan,
    }


@threadpool_limits.wrap(1)
def contest(name, X, y, seed):
    X, y, X_test, y_test = split(X, y, seed)
    errors, intervals = [], []
    for pool_name, members in POOLS.items():
        pool, evidence = cross_fit(members, X, y, seed=seed)
        rows, usable = pool.rows(X_test)
        default = make_chain().fit(evidence)
        ours = default.predict(rows, usable)
        predictions = peer_predictions(evidence.reference, rows) | {"combiner": ours.value}
        for change, options in CHANGES.items():
            chain = make_chain(**options)
            # The opinions are the costly part, and the same for every variant.
            estimators = chain.stage("scores").estimators
            estimators |= {e: KnownScores(default, ours, e) for e in estimators if e in OPINIONS}
            predictions[change] = chain.fit(evidence).predict(rows, usable).value
        squared = {method: np.mean((p - y_test) ** 2) for method, p in predictions.items()}
        errors.append({"pool": pool_name, "set": name, **squared})
        if pool_name == "strong":
            for method, result in {
                "combiner": (ours.value, ours.expected_error, ours.distribution.interval(0.9)),
                "crepes": crepes_intervals(evidence.reference, rows),
            }.items():
                intervals.append(
                    {"method": method, "set": name, **interval_record(y_test, *result)}
                )
    return errors, intervals


def clipped_mean(ratios):
    """The geometric mean, with ratios held within 3/4 and 4/3 so that no one set decides."""
    return np.exp(np.log(ratios.clip(3 / 4, 4 / 3)).mean())


def summary(ratios):
    return f"{clipped_mean(ratios):.3f} / {ratios.median():.3f} / {ratios.max():.3f}"


def on_shared_members(folder, seed, jobs):
    work = [
        (name, X, y, seed + repeat)
        for name, X, y in tables(folder)
        for repeat in range(int(np.clip(3000 // len(y), 1, 4)))
    ]
    results = run_jobs(contest, work, n_jobs=jobs, progress="Splits")
    errors, intervals = (
        pd.DataFrame([r for part in side for r in part]) for side in zip(*results, strict=True)
    )
    rmse = errors.groupby(["pool", "set"]).mean() ** 0.5
    ratios = rmse.div(rmse["global weights"], axis=0)
    table = pd.DataFrame({f"{pool} pool": ratios.loc[pool].apply(summary) for pool in POOLS})
    print_markdown(table.rename_axis("RMSE over global weights': mean / median / worst"))

    peers = ratios.drop(columns=["combiner", *CHANGES])
    behind = pd.DataFrame(
        {"Peer": peers.idxmin(axis=1), "Our RMSE over its": ratios["combiner"] / peers.min(axis=1)}
    )
    print()
    print_markdown(behind[behind.iloc[:, 1] > 1])

    by_set = intervals.groupby(["method", "set"]).mean()
    means = by_set.groupby("method")[["coverage", "rank"]].mean()
    means["score over crepes'"] = [
        clipped_mean(by_set.score[m] / by_set.score["crepes"]) for m in means.index
    ]
    means["lowest coverage"] = by_set.coverage.groupby("method").min()
    print()
    print_markdown(means)
    print()
    print_markdown(by_set.loc["combiner", ["lowest fifth", "highest fifth"]].dropna())


@threadpool_limits.wrap(1)
def with_defaults(X, y, seed):
    X, y, X_test, y_test = split(X, y, seed)
    model, seconds = timed(lambda: Combiner(random_state=0).fit(X, y))
    line = model.evaluate(X_test, y_test).loc["combination"]
    return {
        "rmse": line["rmse"],
        "fit_cpu_seconds": seconds,
        "over constant weights": 1 - line["gain"],
        "leaderboard over test": model.leaderboard().loc["combination", "rmse"] / line["rmse"],
        "coverage": line["coverage"],
        "rows": len(y),
    }


def against_recorded(folder, seed, jobs, path):
    names, *data = zip(*tables(folder), strict=True)
    work = [(X, y, seed) for X, y in zip(*data, strict=True)]
    ours = pd.DataFrame(run_jobs(with_defaults, work, n_jobs=jobs, progress="Sets"), index=names)
    shared = ["rmse", "fit_cpu_seconds"]
    ratios = ours[shared] / pd.read_csv(path, index_col="set")[shared]
    print_markdown(ratios.join(ours.drop(columns=shared)).rename_axis("set"))
    print(f"\nRMSE, mean / median / worst: {summary(ratios.rmse)}")
    print(f"Median CPU time: {ratios.fit_cpu_seconds.median():.2f}")
    print(f"RMSE over constant weights': {summary(ours['over constant weights'])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    if given.against:
        against_recorded(given.folder, given.seed, given.jobs, given.against)
    else:
        on_shared_members(given.folder, given.seed, given.jobs)
