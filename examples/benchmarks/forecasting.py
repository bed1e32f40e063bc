"""The cost of following a simulated stream of hourly forecasts, early and late in its life.

python examples/benchmarks/forecasting.py [--steps 10000]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_markdown, timed
from threadpoolctl import threadpool_limits

import combiner
from combiner import Column, Combiner

HOURS, FIRST_DAYS, TIMED_STEPS = 24, 30, 200
MEMBERS = [Column(f"forecast_{number}") for number in range(5)]


def simulate(days):
    """Each forecast's error swells and shrinks, at its own pace and its own time of day."""
    random = np.random.default_rng(0)
    day, hour = np.divmod(np.arange(days * HOURS), HOURS)
    weather = random.normal(size=days)[day] + random.normal(0, 0.3, len(day))
    truth = 10 + 2 * weather + np.sin(2 * np.pi * hour / HOURS)
    X = pd.DataFrame({"day": day, "hour": hour, "weather": weather})
    for number in range(len(MEMBERS)):
        phase = day / (15 + 10 * number) + 2 * np.pi * (hour + 5 * number) / HOURS
        X[f"forecast_{number}"] = truth + random.normal(0, 1.2 + np.sin(phase))
    return X, truth + random.normal(0, 0.3, len(day))


def follow(model, X, y, days):
    for day in days:
        rows = slice(day * HOURS, (day + 1) * HOURS)
        model.predict_table(X[rows])
        model.update(X[rows], y[rows])


def cost_of_a_step(marks):
    """Time enough steps after each mark to include the work that is done only now and then."""
    X, y = simulate(FIRST_DAYS + marks[-1] + TIMED_STEPS)
    day, first, costs = FIRST_DAYS, slice(FIRST_DAYS * HOURS), {}
    model = Combiner(MEMBERS, time="day", random_state=0).fit(X[first], y[first])
    for mark in marks:
        skipped = slice(day * HOURS, (FIRST_DAYS + mark) * HOURS)
        model.update(X[skipped], y[skipped])
        day = FIRST_DAYS + mark + TIMED_STEPS
        _, seconds = timed(partial(follow, model, X, y, range(day - TIMED_STEPS, day)))
        with tempfile.TemporaryDirectory() as folder:
            combiner.save(model, path := Path(folder, "model"))
            size = path.stat().st_size / 1e6
        costs[f"{mark:,}"] = {"A step, ms": 1e3 * seconds / TIMED_STEPS, "File, MB": size}
    return pd.DataFrame(costs).T.rename_axis("After so many steps")


@threadpool_limits.wrap(1)
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000, help="before the last timing")
    print_markdown(cost_of_a_step([100, 1000, parser.parse_args().steps]).round(1))

    X, y = simulate(1000)
    _, seconds = timed(lambda: combiner.compare(X, y, estimators=MEMBERS, time="day"))
    print(f"\nThe default backtest of 1,000 steps of {HOURS} rows took {seconds:.0f} s.")


if __name__ == "__main__":
    main()
