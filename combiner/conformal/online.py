"""The online protocol: predict a row, see its truth, learn it, and go on to the next."""

import warnings
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Ridge
from sklearn.utils import check_random_state

from combiner.conformal.full import FullConformalRegressor
from combiner.conformal.inductive import InductiveConformalRegressor
from combiner.conformal.regression_measures import is_plain_ridge
from combiner.conformal.ridge.regressor import RidgeConformalRegressor
from combiner.engine.inputs import check_per_row, check_table, check_target
from combiner.kernels import ranks
from combiner.rows import take_rows
from combiner.typing import Array, Table


def run_online(
    predictor: Any,
    X: Table,
    y: ArrayLike,
    confidence_level: float = 0.9,
    *,
    smoothed: bool = False,
    start: int = 1,
    retrain_at: Sequence[int] = (),
    keep_recent: int = 0,
    initial: Any = None,
    sets: bool = True,
    random_state: Any = None,
) -> pd.DataFrame:
    """Show how a conformal predictor would have done on a stream of rows.

    Each row is predicted from the rows before it, and is then learnt.

    Parameters
    ----------
    predictor : conformal regressor or classifier
        It is cloned, not changed.
    X, y
        The rows and their targets or labels, in order of arrival.
    confidence_level : float, default=0.9
    smoothed : bool, default=False
        Whether to break ties at random. On exchangeable rows, errors are then independent and each
        has probability exactly 1 - `confidence_level`. Otherwise the probability is at most that.
    start : int, default=1
        How many rows to learn before the first prediction. Raise it if the model needs more.
    retrain_at : sequence of int
        For an inductive predictor, m_1 < m_2 < ...: once m_k rows have come, they all train the
        model, and the rows after them calibrate it.
    keep_recent : int, default=0
        How many of those m_k rows calibrate instead. With too few, the first sets after each
        retraining are unbounded.
    initial : conformal predictor, default=None
        What predicts until m_1. None is the full predictor of the same model or measure.
    sets : bool, default=True
        Whether to find the sets. The p-values and errors alone can be far cheaper.
    random_state : int, RandomState or None, default=None
        The seed of the smoothing.

    Returns
    -------
    DataFrame
        One row for each prediction, indexed like X: the truth's `p_value`, whether it was an
        `error`, and the hull's `lower` and `upper`, or for a classifier the `size` of the set.

    Examples
    --------
    Replay 100 simulated rows, of which the first 20 are only learnt.

    >>> from sklearn.datasets import make_regression
    >>> from combiner.conformal import RidgeConformalRegressor, run_online
    >>> X, y = make_regression(100, 3, noise=1.0, random_state=0)
    >>> record = run_online(RidgeConformalRegressor(), X, y, start=20)
    >>> len(record), list(record.columns)
    (80, ['p_value', 'error', 'lower', 'upper'])
    """
    ranks.significance(confidence_level)
    X = check_table(X)
    classifies = is_classifier(predictor)
    y = check_per_row(y, len(X)) if classifies else check_target(y, len(X))
    if not isinstance(start, Integral) or not 1 <= start < len(y):
        raise ValueError(f"start must be a whole number from 1 to {len(y) - 1}; got {start!r}.")
    _check_schedule(predictor, retrain_at, keep_recent)
    tau = check_random_state(random_state).random_sample(len(y) - start) if smoothed else None
    if isinstance(predictor, RidgeConformalRegressor):
        model = clone(predictor).fit(take_rows(X, slice(start)), y[:start])
        p_values, found = model.replay(
            take_rows(X, slice(start, None)), y[start:], confidence_level, tau
        )
    else:
        models = _learn(predictor, initial, X, y, start, retrain_at, keep_recent)
        p_values, found = _predict(models, X, y, confidence_level if sets else None, tau)

    index = X.index[start:] if isinstance(X, pd.DataFrame) else range(start, len(y))
    record = pd.DataFrame({"p_value": p_values}, index=index)
    record["error"] = ~ranks.conforms(p_values, confidence_level)
    if sets and classifies:
        record["size"] = found.sum(axis=1)
    elif sets:
        record[["lower", "upper"]] = found
    return record


def _predict(
    models: Iterator[tuple[int, Any]], X: Table, y: Array, level: float | None, tau: Array | None
) -> tuple[Array, Array]:
    """Return each step's p-value and, if there is a level, its set."""
    p_values, found = [], []
    with warnings.catch_warnings():
        # Early sets are unbounded by design, and the result shows it.
        warnings.filterwarnings("ignore", "The answer is unbounded")
        for step, (row, model) in enumerate(models):
            x, draw = take_rows(X, slice(row, row + 1)), None if tau is None else tau[step]
            p_values.append(model.p_value(x, y[row : row + 1], tau=draw)[0])
            if level is not None:
                predict = model.predict_set if is_classifier(model) else model.predict_interval
                found.append(predict(x, level, tau=draw)[0])
    return np.array(p_values), np.array(found)


def _learn(
    predictor: Any,
    initial: Any,
    X: Table,
    y: Array,
    start: int,
    retrain_at: Sequence[int],
    keep_recent: int,
) -> Iterator[tuple[int, Any]]:
    """Yield each position from `start` on, with a model that knows exactly the rows before it."""
    # The labels that are possible are part of the problem, not something to be learned.
    options = {"classes": np.unique(y)} if is_classifier(predictor) else {}
    first = predictor
    if len(retrain_at):
        first = _full_counterpart(predictor) if initial is None else initial
    begins = [max((m for m in retrain_at if m <= start), default=0)]
    begins += [m for m in retrain_at if start < m < len(y)]
    for begin, end in zip(begins, [*begins[1:], len(y)], strict=True):
        model = clone(predictor).set_params(calibration_size=0) if begin else clone(first)
        known = begin - keep_recent if begin else start
        model.fit(take_rows(X, slice(known)), y[:known], **options)
        for row in range(max(begin, start), end):
            if known < row:
                model.partial_fit(take_rows(X, slice(known, row)), y[known:row])
                known = row
            yield row, model


def _check_schedule(predictor: Any, retrain_at: Sequence[int], keep_recent: int) -> None:
    inductive = getattr(predictor, "inductive", isinstance(predictor, InductiveConformalRegressor))
    if inductive != bool(len(retrain_at)) or (keep_recent and not inductive):
        raise ValueError(
            "An inductive predictor needs retrain_at, such as [50, 100, 200]. A full predictor "
            "learns at every step, and takes neither retrain_at nor keep_recent."
        )
    steps = np.diff([-1, keep_recent, *retrain_at])
    if steps.dtype.kind != "i" or (steps <= 0).any():
        raise ValueError(
            "retrain_at and keep_recent must be whole numbers with "
            f"0 <= keep_recent < m_1 < m_2 < ...; got {list(retrain_at)} and {keep_recent!r}."
        )


def _full_counterpart(predictor: Any) -> Any:
    if is_classifier(predictor):
        return clone(predictor).set_params(inductive=False)
    shared = {name: getattr(predictor, name) for name in ("estimator", "measure", "distance")}
    model = predictor.estimator
    if type(model) is Ridge and is_plain_ridge(model) and predictor.distance is None:
        return RidgeConformalRegressor(model.alpha, model.fit_intercept)
    return FullConformalRegressor(**shared, random_state=predictor.random_state)
