"""One split of a comparison, from fitting its members to its records. It runs in any process."""

import warnings
from copy import copy
from typing import Any

import pandas as pd

from combiner.engine.crossfit import cross_fit
from combiner.engine.evidence import Evidence
from combiner.engine.pool import Pool
from combiner.members import Member
from combiner.simulation.backtest import Backtest
from combiner.simulation.contest import Contest
from combiner.simulation.plan import Plan
from combiner.simulation.splits import Dataset
from combiner.simulation.unseen import UnseenRows
from combiner.typing import Table


def run_split(
    plan: Plan, table: Table, split: Dataset, added: list[Member], seed: int
) -> tuple[list[dict[str, Any]], UnseenRows | None, list[str]]:
    """Return the records, the test rows, and the members' warnings, which a worker would lose."""
    messages: list[str] = []

    def fit(members: Any, left_out: list[Member]) -> tuple[Dataset, Pool, Evidence]:
        data = copy(split)
        data.X = _without_columns_of(left_out, table)
        X, y, groups = data.training()
        options = {"groups": groups, "cv": data.cv, "time": data.time, "loss": plan.loss}
        options["repeats"] = split.estimators is None  # An addition must meet the same folds.
        with warnings.catch_warnings(record=True) as caught:
            pool, evidence = cross_fit(members, X, y, **options, seed=seed, n_jobs=1)
        messages.extend(str(warning.message) for warning in caught)
        return data, pool, evidence

    def run(plan: Plan, *fitted: Any) -> Contest | Backtest:
        contest = (Contest if split.time is None else Backtest)(plan, *fitted)
        contest.run()
        return contest

    def try_adding(name: str, chain: Any, *fitted: Any) -> list[dict[str, Any]]:
        records = run(plan.only(name, chain), *fitted).records
        return [record | {"kind": "addition"} for record in records if record["kind"] == "rule"]

    _, pool, evidence = usual = fit(split.estimators, added)
    contest = run(plan, *usual)
    for name, chain in plan.added_estimators.items():
        contest.records += try_adding(f"the estimator {name}", chain, *usual)
    members = split.estimators or [member.unfitted() for member in pool.members]
    for member in added:
        # The default pool may have a member of the same name.
        name = f"added {member.name}" if member.name in pool.names else member.name
        others = [other for other in added if other is not member]
        larger = fit([*members, (name, member)], others)
        larger[2].reference.stopped = evidence.reference.stopped
        contest.records += try_adding(f"the model {member.name}", plan.rules[plan.lead], *larger)
    return contest.records, contest.unseen, messages


def _without_columns_of(members: list[Member], table: Table) -> Table:
    """Drop the columns of members that are left out, or they would serve as features."""
    columns = [member.column for member in members if member.column is not None]
    if not columns:
        return table
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table.columns):
        raise ValueError(f"To add the columns {columns}, X must be a DataFrame that has them.")
    return table.drop(columns=columns)
