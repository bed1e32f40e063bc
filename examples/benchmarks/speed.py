"""Time and peak memory of `Combiner` and the commands, on simulated tables, beside their peers.

python examples/benchmarks/speed.py [sizes] [peers] [stacking] [defaults] [commands]

The other features have their own scripts: cost.py, features.py, reliability.py,
conformal.py and models.py.
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from common import COMBINER, print_markdown, run_command, simulated, timed, warm_up
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor, StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

import combiner
from combiner import Column, Combiner
from combiner.report import write_report

SIZES = [
    (100, 3, 2),
    (1_000, 16, 5),
    (10_000, 16, 5),
    (100_000, 16, 5),
    (1_000_000, 16, 5),
    (10_000, 500, 5),
    (10_000, 16, 50),
]
QUERIES = 5_000


def on_columns(table):
    return Combiner([Column(name) for name in table.filter(regex="^m")], random_state=0)


def measured(model, table, y, fresh):
    _, fit = timed(lambda: model.fit(table, y))
    record = {"Fit, s": fit, "Peak, MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024}
    for method in ("predict", "predict_table", "explain"):
        _, seconds = timed(lambda method=method: getattr(model, method)(fresh), 2)
        record[f"`{method}`, µs a row"] = round(seconds / len(fresh) * 1e6, 1)
    record["One row, ms"] = (
        1000 * timed(lambda: [model.predict(fresh[:1]) for _ in range(20)], 3)[1] / 20
    )
    with TemporaryDirectory() as folder:
        path = Path(folder, "model")
        record["Save, s"] = timed(lambda: combiner.save(model, path))[1]
        record["Load, s"] = timed(lambda: combiner.load(path))[1]
        record["File, MB"] = path.stat().st_size / 1e6
        record["Report, s"] = timed(lambda: write_report(model, path))[1]
    return {name: float(f"{value:.3g}") for name, value in record.items()}


def one_size(rows, features, members):
    with threadpool_limits(1):
        warm_up(Combiner(["ridge", "knn"]))
        table, y = simulated(rows, features, members)
        model = on_columns(table) if members else Combiner(random_state=0)
        return measured(model, table, y, simulated(QUERIES, features, members, seed=1)[0])


def in_fresh_processes(shapes):
    """Give each size its own process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        records = {
            " x ".join(f"{n:,}" for n in shape if n): pool.submit(one_size, *shape).result()
            for shape in shapes
        }
    return pd.DataFrame(records).T


def sizes():
    return in_fresh_processes(SIZES).rename_axis("Rows x features x `Column` members")


def defaults():
    shapes = [(rows, 16, 0) for rows in (100, 1_000, 10_000, 100_000, 1_000_000)]
    return in_fresh_processes([*shapes, (1_000, 500, 0)]).rename_axis("Rows x features")


def peers():
    from deskit import LWSEI

    def split(table):
        predictions = table.filter(regex="^m").to_dict("series")
        return table.filter(regex="^x").to_numpy(), {
            k: v.to_numpy() for k, v in predictions.items()
        }

    records = {}
    for rows, features in ((4_000, 8), (40_000, 8), (4_000, 50), (40_000, 50)):
        table, y = simulated(rows, features, 6)
        ours, theirs = on_columns(table).fit(table, y), LWSEI(task="regression", k=50)
        theirs.fit(split(table)[0], y, split(table)[1])
        fresh, record = simulated(QUERIES, features, 6, seed=1)[0], {}
        for label, queries, repeats in (
            (f"{QUERIES:,} rows", fresh, 3),
            ("One row", fresh[:1], 50),
        ):
            arrays = split(queries)
            mine = timed(lambda m=ours, q=queries: m.predict(q), repeats)[1]
            peer = timed(lambda m=theirs, a=arrays: m.predict(*a), repeats)[1]
            record[label] = f"{mine * 1e3:.3g} ms against {peer * 1e3:.3g}: {peer / mine:.1f} times"
        records[f"{rows:,} x {features}"] = record
    return pd.DataFrame(records).T.rename_axis("`predict` against deskit's LWSE-I")


def stacking():
    records, folds = {}, KFold(5, shuffle=True, random_state=0)
    for rows, features, trees in (
        (3_000, 10, 200),
        (10_000, 10, 50),
        (30_000, 10, 15),
        (3_000, 50, 50),
    ):
        table, y = simulated(rows, features)
        members = [
            ("ridge", Ridge()),
            ("forest", RandomForestRegressor(trees, min_samples_leaf=3, random_state=0)),
            ("boosting", HistGradientBoostingRegressor(random_state=0)),
        ]
        models = StackingRegressor(members, cv=folds), Combiner(members, cv=folds, random_state=0)
        theirs, ours = (timed(lambda m=m, t=table, y=y: m.fit(t, y))[1] for m in models)
        records[f"{rows:,} x {features}, {trees} trees"] = {
            "`StackingRegressor`, s": round(theirs, 1),
            "`Combiner`, s": round(ours, 1),
            "Ratio": round(ours / theirs, 2),
        }
    return pd.DataFrame(records).T.rename_axis("Fit on the same members and folds")


def commands():
    columns = "--target y --prediction-columns m0,m1,m2,m3,m4"
    lines = ["--help", "plugins"]
    with TemporaryDirectory() as folder:
        for name, rows in (("thousand", 1_000), ("million", 1_000_000)):
            table, y = simulated(rows, 16, 5)
            table.assign(y=y).round(5).to_csv(Path(folder, f"{name}.csv"), index=False)
            lines += [f"fit {name}.csv {columns} -o model", f"predict model {name}.csv -o out.csv"]
        lines.append(f"compare thousand.csv {columns}")
        records = {
            f"`{line.replace(columns, '...')}`": run_command([*COMBINER, *line.split()], folder)
            for line in lines
        }
    return pd.DataFrame(records, ["Wall time, s", "Peak, MB"]).T.rename_axis("Command")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sizes, peers, stacking, defaults, commands)}
    with threadpool_limits(1):
        warm_up(Combiner(["ridge", "knn"]))
        for name in sys.argv[1:] or parts:
            print_markdown(parts[name]())
            print(flush=True)
