"""`Combiner`: the scikit-learn face of the engine."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.conformal.ranks import significance
from combiner.engine import summaries
from combiner.engine.blend import Blend, Outcome
from combiner.engine.calibration import Calibration, Spread
from combiner.engine.crossfit import cross_fit
from combiner.engine.inputs import check_table, check_target
from combiner.engine.parameters import MemberParameters
from combiner.engine.pool import warn_of_failures
from combiner.evidence import take_rows
from combiner.typing import Array, Table

CHUNK_ROWS = 10_000
PROBE_ROWS = 8


class Combiner(RegressorMixin, MemberParameters):
    """Combine regression models per row, trusting each where it has proved good.

    A prediction is the sum over members of weight(x) * member(x), plus a correction.

    Parameters
    ----------
    estimators : list, optional
        Plugin names, objects, or (name, either) pairs. By default, a pool that suits the table.
    reliability : "auto" or list, default="auto"
        Reliability estimators: names, instances, or (name, either) pairs.
    rule : str or object, default="auto"
        Turns the evidence into weights.
    correct_bias : "auto" or bool, default="auto"
        Whether to add the blend's estimated local bias. "auto" does for the default rule only.
    cv : int, splitter or "prefit", default=5
        The folds for held-out predictions. A number deals rows, or whole groups, at random.
        For out-of-fold `Column` members, give the folds that made them. "prefit" says that the
        members are fitted and saw none of the rows.
    n_jobs : int, optional
        Jobs that joblib runs at once.
    random_state : int, RandomState or None
        Seeds the folds, the stages, and members whose own `random_state` is None.
    verbose : bool, default=False
        Whether to show progress.

    Attributes
    ----------
    estimators_ : list
        The members' models, fitted on all rows.
    named_estimators_ : Bunch
        The same by name.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(200, random_state=0)
    >>> model = Combiner(["ridge", "knn"], random_state=0).fit(X, y)
    >>> model.predict_interval(X[:3]).shape
    (3, 2)
    """

    def __init__(
        self,
        estimators: Any = None,
        *,
        reliability: Any = "auto",
        rule: Any = "auto",
        correct_bias: Any = "auto",
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.estimators = estimators
        self.reliability = reliability
        self.rule = rule
        self.correct_bias = correct_bias
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the members, then learn from their held-out errors whom to trust where.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            May hold text, categories, dates and gaps.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
        groups : array of shape (rows,), optional
            Rows of one group, such as one patient, stay in one fold and never vouch for each other.
        """
        X = check_table(X)
        validate_data(type(self)(), X, skip_check_array=True)  # refuse bad labels before the work
        blend = Blend(self.reliability, self.rule, self.correct_bias)
        pool, evidence = cross_fit(
            self.estimators,
            X,
            y,
            sample_weight=sample_weight,
            groups=groups,
            cv=self.cv,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        blend.fit(evidence)
        validate_data(self, X, skip_check_array=True)
        self.pool_, self.blend_ = pool, blend
        self.probe_rows_ = take_rows(X, evidence.positions[:PROBE_ROWS])
        return self

    @property
    def estimators_(self) -> list[Any]:
        return [member.model for member in self.pool_.members]

    @property
    def named_estimators_(self) -> Bunch:
        return Bunch(**{member.name: member.model for member in self.pool_.members})

    def predict(self, X: Any) -> Array:
        """Return the combined prediction, of shape (rows,)."""
        return self._apply(X, lambda outcome: outcome.prediction)

    def predict_weights(self, X: Any) -> pd.DataFrame:
        """Return each member's share of trust on each row: non-negative, and summing to 1."""
        weights = self._apply(X, lambda outcome: outcome.weights)
        return pd.DataFrame(weights, index=_index(X, weights), columns=self.pool_.names)

    def predict_error(self, X: Any) -> Array:
        """Return the expected absolute error of each prediction, in the units of y."""
        return self._apply(X, lambda outcome: outcome.spread.expected)

    def predict_interval(self, X: Any, confidence_level: float = 0.9) -> Array:
        """Return lower and upper bounds, of shape (rows, 2).

        They are calibrated on held-out rows and cover about `confidence_level` of fresh ones.
        After `conformalize` that is a guarantee, on average over exchangeable rows.
        """
        return self.predict_table(X, confidence_level)[["lower", "upper"]].to_numpy(copy=True)

    def predict_table(
        self, X: Any, confidence_level: float = 0.9, *, weights: bool = False
    ) -> pd.DataFrame:
        """Return `prediction`, `expected_error`, `lower`, `upper` and, if asked, `weight_<member>`.

        The members predict once, so this is quicker than the separate methods.
        """
        significance(confidence_level)
        values = self._apply(X, lambda o: np.column_stack([o.prediction, _sides(o), o.weights]))
        prediction, spread = values[:, 0], Spread(*values[:, 1:4].T)
        bounds = self.blend_.calibration.interval(prediction, spread, confidence_level)
        shown = [prediction, spread.expected, bounds]
        columns = ["prediction", "expected_error", "lower", "upper"]
        if weights:
            shown.append(values[:, 4:])
            columns += [f"weight_{name}" for name in self.pool_.names]
        return pd.DataFrame(np.column_stack(shown), index=_index(X, values), columns=columns)

    def predict_reliability(self, X: Any) -> pd.DataFrame:
        """Return each estimator's score of each member. Larger is less reliable."""
        scores = self._apply(
            X, lambda outcome: np.hstack([outcome.usable[:, :0], *outcome.scores.values()])
        )
        columns = pd.MultiIndex.from_product(
            [list(self.blend_.estimators), self.pool_.names], names=["estimator", "member"]
        )
        return pd.DataFrame(scores, index=_index(X, scores), columns=columns)

    def explain(self, X: Any) -> pd.DataFrame:
        """Return a line for each row and member, and one for each row's correction.

        The columns are `row`, `member`, `prediction`, `expected_error`, `weight` and
        `contribution`. A row's contributions sum to its prediction.
        """
        parts = self._apply(X, summaries.explanation_parts)
        return summaries.explanation(parts, _index(X, parts), self.pool_.names)

    def conformalize(self, X: Any, y: Any) -> Self:
        """Calibrate the intervals on rows that neither `fit` nor any member has seen."""
        y = check_target(y, len(check_table(X)))
        values = self._apply(X, lambda o: np.column_stack([o.prediction, _sides(o)]))
        self.blend_.calibration = Calibration(y - values[:, 0], Spread(*values[:, 1:].T))
        return self

    def leaderboard(self) -> pd.DataFrame:
        """Return the held-out error of each member, of global weights and of the combination.

        `gain` is the share of global weights' RMSE that a line saves. On the combination's line,
        `p_value` tests for a gain above 0.5% + 0.3 * folds / rows, which noise does not explain,
        and `locality_helped` says that it is under 0.05.
        """
        check_is_fitted(self)
        return summaries.leaderboard(self.blend_.held_out, self.pool_.names)

    def reliability_ranking(self) -> pd.DataFrame:
        """Return how well each estimator ranked each member's held-out absolute errors.

        The columns are Spearman's `correlation`, a one-sided `p_value`, and the `rows` scored.
        """
        check_is_fitted(self)
        return summaries.reliability_ranking(self.blend_.held_out, self.pool_.names)

    def _apply(self, X: Any, read: Callable[[Outcome], Array]) -> Array:
        """Pass X through the stages a chunk at a time, and join what `read` takes from each."""
        if not hasattr(self, "blend_"):
            check_is_fitted(self)
        X = check_table(X)
        if not self._has_the_fitted_columns(X):
            validate_data(self, X, reset=False, skip_check_array=True)
            # scikit-learn compares labels only if they are text.
            if isinstance(X, pd.DataFrame) and isinstance(self.probe_rows_, pd.DataFrame):
                fitted = list(self.probe_rows_.columns)
                raise ValueError(f"X must have the columns that it had at fit, in order: {fitted}.")
        results, failures = [], np.zeros(len(self.pool_.members), dtype=int)
        for start in range(0, len(X), CHUNK_ROWS):
            chunk = X if len(X) <= CHUNK_ROWS else take_rows(X, slice(start, start + CHUNK_ROWS))
            rows, usable = self.pool_.rows(chunk)
            failures += len(rows) - usable.sum(axis=0)
            results.append(read(Outcome(self.blend_, rows, usable)))
        warn_of_failures(self.pool_.names, failures * ~self.pool_.untested)
        return np.concatenate(results)

    def _has_the_fitted_columns(self, X: Table) -> bool:
        """Settle the usual case without scikit-learn's check, which costs more than a row does."""
        fitted = self.probe_rows_
        if isinstance(X, pd.DataFrame) and isinstance(fitted, pd.DataFrame):
            return X.columns.tolist() == fitted.columns.tolist()
        return type(X) is type(fitted) and X.shape[1] == fitted.shape[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _index(X: Any, result: Array) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(result))


def _sides(outcome: Outcome) -> Array:
    spread = outcome.spread
    return np.column_stack([spread.expected, spread.below, spread.above])
