"""Every rule on every simulated scenario, and two checks of the default rule.

python examples/benchmarks/simulation_study.py [--draws 20] [--null-runs 40] [--jobs 1]
"""

import argparse
import time

import numpy as np
import pandas as pd
from common import print_markdown

from combiner import compare
from combiner.simulation import SCENARIOS, Comparison


def gap_closed(comparison: Comparison) -> float:
    """Return the share of the RMSE between global weights and the oracle that `auto` removes."""
    regret = comparison.summary()["regret"]
    return 1 - regret["rule", "auto"] / regret["rule", "global"]


def describe(comparison: Comparison) -> dict[str, str]:
    summary = comparison.summary()
    rules = summary.loc["rule"]
    auto, rival = rules.loc["auto"], rules["rmse"].drop("auto").idxmin()
    return {
        "`auto`": f"{auto.gain:+z.1%} ({auto.gain_low:+z.1%} to {auto.gain_high:+z.1%})",
        "Best other rule": f"`{rival}` {rules.gain[rival]:+z.1%}",
        "Best member": f"{rules.gain['best']:+z.1%}",
        "Oracle": f"{summary.gain['oracle', 'oracle']:+z.1%}",
        "Place of `auto`": f"{rules.rmse.rank(method='min')['auto']:.0f} of {len(rules)}",
        "Coverage at 90%": f"{auto.coverage:.1%}",
    }


def false_claims(runs: int, jobs: int) -> int:
    """Count the comparisons that claim a gain, each on one table of the null scenario."""
    claims = 0
    for run in range(runs):
        data = SCENARIOS["null"](np.random.default_rng(run))
        X, y, _ = data.training()
        options = {"estimators": data.estimators, "rules": ["auto"], "splits": 5}
        claims += compare(X, y, **options, n_jobs=jobs, random_state=run).locality_helped
    return claims


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20, help="of each scenario")
    parser.add_argument("--null-runs", type=int, default=40, help="comparisons of null tables")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    start = time.perf_counter()
    options = {"splits": given.draws, "n_jobs": given.jobs, "random_state": 0, "verbose": True}

    study = {name: compare(scenario=name, **options) for name in SCENARIOS}
    table = pd.DataFrame({f"`{name}`": describe(result) for name, result in study.items()})
    print_markdown(table.T.rename_axis("Scenario"))

    plain = compare(scenario="regional_experts", rules=["auto"], correct_bias=False, **options)
    print(
        f"\nWith regional experts, `auto` closes {gap_closed(study['regional_experts']):.0%} of "
        f"the gap in RMSE between global weights and the oracle, and {gap_closed(plain):.0%} "
        "without its bias correction."
    )
    print(
        f"On tables from the null scenario, {false_claims(given.null_runs, given.jobs)} of "
        f"{given.null_runs} comparisons claimed a gain at the 5% level."
    )
    print(f"The study took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
