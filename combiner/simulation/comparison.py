"""`compare`: repeated, paired trials of rules, reliability estimators and interval methods."""

import warnings
from copy import copy
from dataclasses import astuple
from typing import Any

import numpy as np
import pandas as pd

from combiner.engine.folds import is_prefit
from combiner.engine.specs import make_members
from combiner.engine.support import Support
from combiner.parallel import run_jobs
from combiner.rows import row_labels
from combiner.seeds import draw_seed
from combiner.simulation.plan import Plan, as_list
from combiner.simulation.result import Comparison
from combiner.simulation.scenarios import Scenario, draw_scenario
from combiner.simulation.split_run import run_split
from combiner.simulation.splits import Dataset, check_splits, split_table
from combiner.simulation.statistics import MEASURES, UNCORRECTED
from combiner.simulation.unseen import UnseenRows


def compare(
    X: Any = None,
    y: Any = None,
    *,
    scenario: str | Scenario | None = None,
    estimators: Any = None,
    rules: Any = None,
    reliability: Any = "auto",
    correct_bias: Any = "auto",
    loss: Any = "squared_error",
    bounds: Any = "auto",
    add_models: Any = (),
    add_reliability: Any = (),
    intervals: Any = (),
    groups: Any = None,
    time: Any = None,
    delay: int = 0,
    splits: Any = 10,
    cv: Any = 5,
    confidence_level: float = 0.9,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool = False,
) -> Comparison:
    """Find out whether weighting per row beats global weights and the best single member.

    The rows are split into training and test rows several times, and every method is scored on the
    same splits. In each, the members and the reliability estimators are fitted once and shared by
    all rules. A method that raises is noted, with a warning, and the others go on.

    Parameters
    ----------
    X : array or DataFrame of shape (rows, columns), optional
    y : array of shape (rows,), optional
        The table and its targets, as for `Combiner.fit`.
    scenario : str or function, optional
        In place of X and y: a name in `combiner.simulation.SCENARIOS`, or a function from a NumPy
        `Generator` to a `Dataset`. Each split is a fresh draw.
    estimators, reliability, correct_bias, loss, bounds, cv
        As for `Combiner`. Each reliability estimator in use is also scored on its own. A list of
        folds holds positions in the whole of X; a splitter divides each split's training rows.
    rules : list, optional
        Names, instances or (name, either) pairs; by default every registered rule. The verdict is
        about the first that is no baseline, which is called the lead rule. The baselines `global`
        and `best` are always added, and never corrected.
    add_models, add_reliability : list, optional
        Members and reliability estimators to try adding, one at a time, to the lead rule. Each
        gets a line of the kind `addition`, whose gain is against that rule without it.
    intervals : list, optional
        More interval methods: regressors with `predict_interval(X, confidence_level)`, or
        (name, regressor) pairs. They are fitted on the shared encoding.
    groups : array of shape (rows,), optional
        Rows of one group stay on one side of every split.
    time : label or array of shape (rows,), optional
        A column of X, or each row's date or number. The comparison is then a backtest: each rule
        is fitted on the earlier half, and predicts and updates step by step through the later
        one, whose stretches stand for the splits. The default rules are `auto`, `mlpol`, `ewa`
        and `mean`.
    delay : int, default=0
        In a backtest, how many more steps are predicted before a step's targets arrive.
    splits : int or splitter, default=10
        How many splits, each testing on a fifth of the rows, or a scikit-learn splitter.
    confidence_level : float, default=0.9
        The level of the prediction intervals.
    n_jobs, random_state, verbose
        As for `Combiner`. Only the timings depend on `n_jobs`.

    Returns
    -------
    Comparison
        Its `verdict()` gives the answer in words, and its `summary()` a line for each method.

    Examples
    --------
    In this simulated scenario, each of three members is accurate in its own region.

    >>> from combiner import compare
    >>> comparison = compare(scenario="regional_experts", rules=["dws"], splits=3, random_state=0)
    >>> comparison.locality_helped
    True
    >>> list(comparison.summary().loc["rule"].index)
    ['dws', 'global', 'best']
    """
    seed = draw_seed(random_state) % 2**30  # room to add the number of each split
    if scenario is None and X is not None:
        datasets, how = split_table(X, y, groups=groups, time=time, splits=splits, cv=cv, seed=seed)
        overlap = float(
            np.mean([len(data.test) / np.asarray(data.train).size for data in datasets])
        )
        overlap *= time is None  # A backtest's stretches share no rows.
        how += f" of {len(datasets[0].y):,} rows"
    elif scenario is not None and all(given is None for given in (X, y, groups, time)) and cv == 5:
        datasets, how = draw_scenario(scenario, check_splits(splits), seed)
        overlap = 0.0
    else:
        raise ValueError("Give either X and y, or a scenario, which brings its own rows and folds.")

    in_time = datasets[0].time is not None
    if not isinstance(delay, int | np.integer) or delay < 0 or (delay and not in_time):
        raise ValueError(f"delay is a number of steps from 0, and needs time; got {delay!r}.")
    plan = Plan(
        rules,
        reliability,
        correct_bias,
        intervals,
        confidence_level,
        delay if in_time else None,
        loss,
        bounds,
        add_reliability,
    )
    for data in datasets[: None if scenario else 1]:
        plan.loss.check(data.y, row_labels(data.X))
        Support.of(bounds).check(data.y, row_labels(data.X))
    jobs = [
        _job(plan, data, estimators, as_list(add_models), seed + split)
        for split, data in enumerate(datasets)
    ]
    finished = run_jobs(run_split, jobs, n_jobs=n_jobs, progress="Comparing" if verbose else None)
    for message in dict.fromkeys(message for *_, messages in finished for message in messages):
        warnings.warn(message, stacklevel=2)
    records = [
        {"split": 0, "kind": kind, "method": name, "failure": failure}
        for (kind, name), failure in plan.failures.items()
    ]
    unseen = None
    for split, (lines, rows, _) in enumerate(finished):
        records += [line | {"split": split + line.get("split", 0)} for line in lines]
        if rows is not None:
            if scenario is not None:  # fresh draws share positions, but no rows
                start = split * len(datasets[0].y)
                rows = UnseenRows(*(table.set_axis(table.index + start) for table in astuple(rows)))
                rows.outcomes["group"] += start
            unseen = rows if unseen is None else unseen.joined(rows)
    comparison = Comparison(
        results=_tidy(records),
        lead=plan.lead,
        loss=plan.loss,
        design=f"{len({record['split'] for record in records})} {how}",
        overlap=overlap,
        confidence_level=confidence_level,
        unseen=unseen,
    )
    for (kind, name), failure in comparison.failures.items():
        warnings.warn(f"The {kind} {name!r} failed and was passed over: {failure}", stacklevel=2)
    return comparison


def _job(
    plan: Plan, data: Dataset, estimators: Any, additions: list[Any], seed: int
) -> tuple[Any, ...]:
    """Look the members up here, where plugins registered at run time are known.

    The table travels beside the split, so that a cluster receives it once.
    """
    split = copy(data)
    del split.X
    listed = data.estimators if estimators is None else estimators
    split.estimators = (
        None if listed is None else make_members(listed, prefit=is_prefit(data.cv), seed=seed)
    )
    added = make_members(additions, prefit=is_prefit(data.cv), seed=seed) if additions else []
    if taken := [m.name for m in split.estimators or () if m.name in {a.name for a in added}]:
        raise ValueError(f"The pool has a member {taken[0]!r} already. Add it under another name.")
    return plan, data.X, split, added, seed


def _tidy(records: list[dict[str, Any]]) -> pd.DataFrame:
    measures = [m for m in MEASURES if m != "loss" or any(m in record for record in records)]
    measures.append(UNCORRECTED)
    table = pd.DataFrame(records, columns=["split", "kind", "method", *measures, "failure"])
    kinds = pd.Index(["rule", "addition", "oracle", "member", "reliability", "interval"])
    order = np.lexsort((kinds.get_indexer(pd.Index(table["kind"])), table["split"]))
    return table.iloc[order].astype(dict.fromkeys(measures, float)).reset_index(drop=True)
