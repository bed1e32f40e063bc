"""`Combiner`: the scikit-learn face of the engine."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.engine import summaries
from combiner.engine.chain import Chain, make_chain
from combiner.engine.crossfit import cross_fit
from combiner.engine.distribution import check_levels
from combiner.engine.folds import Fold
from combiner.engine.inputs import check_input, check_per_row, check_target, check_thresholds
from combiner.engine.parameters import MemberParameters
from combiner.engine.prediction import Prediction
from combiner.engine.stream.stream import Stream, make_stream
from combiner.engine.support import Support
from combiner.engine.surprises import notes
from combiner.engine.surprises.mixture import Cases
from combiner.kernels.ranks import significance
from combiner.protocols import LossFunction, ReliabilityEstimator, Rule
from combiner.rows import row_labels, take_rows
from combiner.seeds import draw_seed
from combiner.typing import Array, Table

CHUNK_ROWS = 10_000
PROBE_ROWS = 8

Result = TypeVar("Result")


class Combiner(RegressorMixin, MemberParameters):
    """Combine regression models per row, trusting each where it has proved good.

    The models are called members. A prediction is the sum over members of weight(x) * member(x),
    plus a correction for the local bias of that sum. The weights, the correction and the intervals
    are all learnt from the members' errors on rows that they were not trained on.

    Parameters
    ----------
    estimators : list or dict, optional
        The members, as plugin names, objects, or (name, either) pairs. An object may be an
        estimator, a function or a `Column`. By default, a pool is chosen to suit the table.
    reliability : "auto", list or None, default="auto"
        The reliability estimators, which score each member on each row. Give names, instances, or
        (name, either) pairs. "auto" takes those that the rule asks for.
    rule : str or object, default="auto"
        The rule that turns the members' held-out errors and those scores into weights.
    correct_bias : "auto" or bool, default="auto"
        Whether to add the correction. "auto" adds it if the rule asks, as the default rule does.
    loss : str or callable, default="squared_error"
        What predictions are judged by. The other choices are "absolute_error",
        "squared_log_error", "absolute_percentage_error", "poisson", another plugin's name, or a
        function `loss(y, prediction)` that gives a loss for each row.
    bounds : "auto", None or (low, high), default="auto"
        The range of values that the target can take, of which either end may be None. "auto"
        infers an end where the training targets press against one, and None assumes no ends.
    cv : int, splitter, list of (train, test) or "prefit", default=5
        The folds for held-out predictions. A number deals rows, or whole groups, at random.
        For out-of-fold `Column` members, give the folds that made them. "prefit" says that the
        members are already fitted and saw none of the rows.
    time : label or Column, optional
        The column of X that holds each row's date or step number. Every stage is then judged
        forward in time, and `update` goes on learning. As a `Column`, it is no member's feature.
    n_jobs : int, optional
        The number of jobs that joblib runs at once.
    random_state : int or RandomState, optional
        The seed of the folds, the stages, and members whose own `random_state` is None.
    verbose : bool, default=False
        Whether to show progress.

    Attributes
    ----------
    estimators_ : list
        The members' models. Those that can be trained are fitted on all rows.
    named_estimators_ : Bunch
        The same models by name.

    Examples
    --------
    Fit two members on simulated data, and see how they and their combination did.

    >>> from sklearn.datasets import make_friedman1
    >>> from combiner import Combiner
    >>> X, y = make_friedman1(300, random_state=0)
    >>> model = Combiner(["ridge", "knn"], random_state=0).fit(X[:200], y[:200])
    >>> list(model.leaderboard().index)
    ['ridge', 'knn', 'global weights', 'combination']

    Calibrate the intervals on fresh rows, then predict others and explain one of them.

    >>> model = model.conformalize(X[200:290], y[200:290])
    >>> list(model.predict_table(X[290:], confidence_level=0.8, weights=True).columns)
    ['prediction', 'expected_error', 'lower', 'upper', 'weight_ridge', 'weight_knn']
    >>> list(model.explain(X[290:291])["member"])
    ['ridge', 'knn', 'correction']
    """

    def __init__(
        self,
        estimators: Sequence[object] | Mapping[str, object] | None = None,
        *,
        reliability: str | Sequence[object] | ReliabilityEstimator | None = "auto",
        rule: str | Rule = "auto",
        correct_bias: Literal["auto"] | bool = "auto",
        loss: str | LossFunction = "squared_error",
        bounds: Literal["auto"] | tuple[float | None, float | None] | None = "auto",
        cv: int | Literal["prefit"] | BaseCrossValidator | Iterable[Fold] = 5,
        time: Hashable = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimators = estimators
        self.reliability = reliability
        self.rule = rule
        self.correct_bias = correct_bias
        self.loss = loss
        self.bounds = bounds
        self.cv = cv
        self.time = time
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the members, then learn from their held-out errors whom to trust where.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            The table, which may hold text, categories, dates and gaps. It may also be a sparse
            matrix or a list of texts, which goes unchanged to each member that can take it.
        y : array of shape (rows,)
            The targets, which are matched with the rows by position and not by index.
        sample_weight : array of shape (rows,), optional
            How much each row counts. Rows of weight 0 are dropped.
        groups : array of shape (rows,), optional
            Rows of one group, such as one patient, stay in one fold and never vouch for each other.

        Returns
        -------
        Combiner
            This model, fitted.
        """
        X = check_input(X)
        validate_data(type(self)(), X, skip_check_array=True)  # refuse bad labels before the work
        make: Callable[..., Chain | Stream] = make_chain if self.time is None else make_stream
        chain = make(self.reliability, self.rule, self.correct_bias, self.bounds)
        y = check_target(y, X.shape[0])
        Support.of(self.bounds).check(y, row_labels(X))
        pool, evidence = cross_fit(
            self.estimators,
            X,
            y,
            sample_weight=sample_weight,
            groups=groups,
            cv=self.cv,
            time=self.time,
            loss=self.loss,
            seed=draw_seed(self.random_state),
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        chain.fit(evidence)
        validate_data(self, X, skip_check_array=True)
        self.pool_, self.chain_ = pool, chain
        self.probe_rows_ = take_rows(X, evidence.positions[:PROBE_ROWS])
        return self

    def update(self, X: Any, y: Any) -> Self:
        """Learn from rows whose targets have now arrived, in a model that was fitted with `time`.

        The members are not trained again. Rows may come late or out of order, and count once
        however often they are sent. After an error the model is as it was.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
        y : array of shape (rows,)
            The targets. A row whose target is still NaN is skipped.

        Returns
        -------
        Combiner
            This model, changed in place.
        """
        table = self._matched(X)
        if not isinstance(self.chain_, Stream):
            raise ValueError(
                "update needs a model that was fitted with time, such as Combiner(time='day')."
            )
        targets = check_per_row(y, table.shape[0])
        known = np.flatnonzero(pd.notna(targets))
        if len(known):
            targets = check_target(targets[known], len(known))
            self.chain_.bounds_.check(targets, row_labels(table)[known])
            self.chain_.update(*self.pool_.settled_rows(take_rows(table, known)), targets)
        return self

    @property
    def estimators_(self) -> list[Any]:
        return [member.model for member in self.pool_.members]

    @property
    def named_estimators_(self) -> Bunch:
        return Bunch(**{member.name: member.model for member in self.pool_.members})

    def predict(self, X: Any) -> Array:
        """Return the combined prediction for each row.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            Here and in every other method, a DataFrame's columns are matched with those of `fit`
            by name, and an array's by position.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self._apply(X, lambda prediction: prediction.value)

    def predict_weights(self, X: Any) -> pd.DataFrame:
        """Return each member's share of trust on each row.

        Returns
        -------
        DataFrame of shape (rows, members)
            The weights are non-negative, and those of a row sum to 1.
        """
        weights = self._apply(X, lambda prediction: prediction.weights)
        return pd.DataFrame(weights, index=_index(X, weights), columns=self.pool_.names)

    def predict_error(self, X: Any) -> Array:
        """Return each prediction's expected absolute error in the units of y, of shape (rows,)."""
        return self._apply(X, lambda prediction: prediction.expected_error)

    def predict_interval(self, X: Any, confidence_level: float = 0.9) -> Array:
        """Return an interval for each row's target.

        The intervals are calibrated on held-out rows. After `conformalize` their coverage is a
        guarantee, on average over rows that are exchangeable with those given to it.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
        confidence_level : float, default=0.9
            The share of new targets that the intervals should cover.

        Returns
        -------
        ndarray of shape (rows, 2)
            The lower and upper ends, both of which belong to the interval.
        """
        significance(confidence_level)
        return self._apply(X, lambda prediction: prediction.distribution.interval(confidence_level))

    def predict_quantiles(self, X: Any, levels: Any) -> Array:
        """Return quantiles of each row's predictive distribution.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
        levels : float or array of shape (levels,)
            Numbers strictly between 0 and 1, such as [0.1, 0.5, 0.9].

        Returns
        -------
        ndarray of shape (rows, levels)
            The quantiles never cross. Those at 0.05 and 0.95 are the ends of the 90% interval.
        """
        checked = check_levels(levels)
        return self._apply(X, lambda prediction: prediction.distribution.quantiles(checked))

    def predict_cdf(self, X: Any, y: Any) -> Array:
        """Return the chance that each row's target is at most y, of shape (rows,).

        The threshold y is one number for all rows, or one for each.
        """
        table = self._matched(X)
        limits = check_thresholds(y, table.shape[0])

        def read(start: int, cases: Cases, prediction: Prediction) -> Array:
            return prediction.distribution.cdf(limits[start : start + len(cases.cells)])

        return np.concatenate(self.map_pieces(table, read))

    def predict_table(
        self,
        X: Any,
        confidence_level: float = 0.9,
        *,
        weights: bool = False,
        quantiles: Sequence[float] = (),
        above: Sequence[float] | float = (),
    ) -> pd.DataFrame:
        """Return the predictions with their expected errors and intervals, in one table.

        The members predict only once, so this is quicker than calling the separate methods.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
        confidence_level : float, default=0.9
            The share of new targets that the intervals should cover.
        weights : bool, default=False
            Whether to add a column `weight_<member>` for each member.
        quantiles : list of float, optional
            Each level adds a column `quantile_<level>`.
        above : float or list of float, optional
            Each value adds a column `above_<value>`, with the chance that the target exceeds it.

        Returns
        -------
        DataFrame
            A line for each row, under X's index if it has one. The first columns are
            `prediction`, `expected_error`, `lower` and `upper`.
        """
        significance(confidence_level)
        levels = pd.unique(check_levels(quantiles)) if np.size(quantiles) else np.zeros(0)
        limits = pd.unique(check_thresholds(above, np.size(above)))

        def read(prediction: Prediction) -> Array:
            distribution, value = prediction.distribution, prediction.value
            shown = [value, prediction.expected_error, distribution.interval(confidence_level)]
            shown += [distribution.quantiles(levels)] if len(levels) else []
            shown += [1 - distribution.cdf(np.full(len(value), limit)) for limit in limits]
            return np.column_stack([*shown, prediction.weights] if weights else shown)

        values, columns = self._apply(X, read), ["prediction", "expected_error", "lower", "upper"]
        columns += [f"quantile_{level:.12g}" for level in levels]
        columns += [f"above_{limit:.12g}" for limit in limits]
        columns += [f"weight_{name}" for name in self.pool_.names if weights]
        return pd.DataFrame(values, index=_index(X, values), columns=columns)

    def predict_reliability(self, X: Any) -> pd.DataFrame:
        """Return each reliability estimator's score of each member. Larger is less reliable.

        A row is scored as it stands, even where a prediction would take a cell as unknown.

        Returns
        -------
        DataFrame of shape (rows, estimators * members)
            The columns have the two levels `estimator` and `member`.
        """
        table, pieces = self._matched(X), []
        for chunk in _chunks(table):
            prediction = self.chain_.predict(*self.pool_.rows(chunk))
            pieces.append(np.hstack([prediction.usable[:, :0], *prediction.scores.values()]))
        scores = np.concatenate(pieces)
        columns = pd.MultiIndex.from_product(
            [list(prediction.scores), self.pool_.names], names=["estimator", "member"]
        )
        return pd.DataFrame(scores, index=_index(X, scores), columns=columns)

    def explain(self, X: Any) -> pd.DataFrame:
        """Break each prediction down into what the members and the correction contribute.

        Returns
        -------
        DataFrame of shape (rows * (members + 1), 6)
            Each row has a line for each member, and one for its correction. The columns are `row`,
            `member`, `prediction`, `expected_error`, `weight` and `contribution`. A row's
            contributions sum to its prediction.
        """
        parts = self._apply(X, summaries.explanation_parts)
        return summaries.explanation(parts, _index(X, parts), self.pool_.names)

    def conformalize(self, X: Any, y: Any) -> Self:
        """Calibrate the intervals, quantiles and chances again, so that coverage is guaranteed.

        This replaces the earlier calibration. Under `time`, it lasts until `update` learns a row.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            Rows that neither `fit` nor any member has seen.
        y : array of shape (rows,)

        Returns
        -------
        Combiner
            This model, changed in place.
        """
        table = self._matched(X)
        y, bounds = check_target(y, table.shape[0]), self.chain_.bounds_
        bounds.check(y, row_labels(table))

        def read(start: int, cases: Cases, prediction: Prediction) -> Array:
            return prediction.distribution.scores(y[start : start + len(cases.cells)])

        # The scores depend on the support, so an end that these targets disprove goes first.
        before, bounds.support_ = bounds.support_, bounds.support_.admitting(y)
        try:
            scores = self.map_pieces(table, read)
        except BaseException:
            bounds.support_ = before
            raise
        self.chain_.calibrate(np.concatenate(scores))
        return self

    def leaderboard(self) -> pd.DataFrame:
        """Return the held-out error of each member, of global weights and of the combination.

        Global weights are the best weights that are the same on every row. The table therefore
        shows whether it paid to weight each row differently.

        Returns
        -------
        DataFrame with a line for each member, "global weights" and "combination"
            Each line has its `rmse` and `mae`, and a member has its `mean_weight`. `gain` is the
            share of global weights' RMSE that a line saves. Under a loss other than the squared
            error, it is the share of their mean loss, which the column `loss` holds.

            The combination's gain divides into `gain_of_weights` and `gain_of_correction`. Its
            `p_value` tests for a gain above 0.5% + 0.3 * folds / rows, which noise does not
            explain. `locality_helped` is true if that is under 0.05 and the weights alone pass the
            same test. Where a column names subjects whose new levels are much harder to predict,
            `attrs["rmse_on_new_levels"]` estimates their RMSE.
        """
        check_is_fitted(self)
        return summaries.leaderboard(self.pool_, self.chain_)

    def regions(self) -> pd.DataFrame:
        """Say who is trusted where, as up to six conditions on the columns.

        Half of the held-out rows find the regions. The others must confirm them, and give the
        errors, which are RMSEs under the squared error and mean losses otherwise.

        Returns
        -------
        DataFrame with a line for each region
            The columns are the condition `where`, the `member` that leads there, the number of
            held-out `rows`, the member's mean `weight` and its `error`, and the `next_best` member
            with its `next_error`. It is empty if one member is best everywhere, or none anywhere.
        """
        check_is_fitted(self)
        return summaries.regions(self.pool_, self.chain_)

    def reliability_ranking(self) -> pd.DataFrame:
        """Return how well each reliability estimator ranked each member's held-out absolute errors.

        Returns
        -------
        DataFrame indexed by estimator and member
            The columns are Spearman's `correlation`, a one-sided `p_value`, and the `rows` scored.
        """
        check_is_fitted(self)
        return summaries.reliability_ranking(self.chain_)

    def diagnose(self, X: Any) -> pd.DataFrame:
        """List what in X is unlike the training rows, such as a blank or a new category.

        Returns
        -------
        DataFrame with a line for each finding
            The columns are `row`, `column` and `problem`, which is in words. A line about a whole
            row or a member has no column. A row with no line is inside the model's domain.
        """
        table = self._matched(X)
        found = [
            line for piece in self._pieces(table) for line in notes.lines(self.pool_, table, *piece)
        ]
        lines = pd.DataFrame(found, columns=["row", "column", "problem"], dtype=object)
        rows = _index(X, table).to_flat_index()[lines["row"].to_numpy(int)]
        return lines.assign(row=rows).astype({"problem": str})

    def evaluate(self, X: Any, y: Any, confidence_level: float = 0.9) -> pd.DataFrame:
        """Check the model on new rows whose targets are known, without changing it.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            Rows that neither `fit` nor any member has seen.
        y : array of shape (rows,)
        confidence_level : float, default=0.9
            The level of the intervals to check.

        Returns
        -------
        DataFrame
            The lines and columns of `leaderboard`, and `expected_error`, which is what the model
            expected `mae` to be. The combination also has the `coverage` and mean `width` of its
            intervals. `attrs["shifted"]` lists the columns whose distribution has changed.
        """
        significance(confidence_level)
        table = self._matched(X)
        y, loss = check_target(y, table.shape[0]), self.chain_.bounds_.loss_
        loss.check(y, row_labels(table))
        with notes.one_warning(self.pool_) as tally:
            pieces = self.map_pieces(
                table,
                lambda _, cases, record: summaries.Outcome.of(
                    cases, record, self.chain_.global_weights_, confidence_level
                ),
            )
            board = summaries.evaluation(self.pool_, pieces, y, loss, confidence_level)
            tally.shifted = board.attrs["shifted"]
        return board

    def map_pieces(self, X: Any, read: Callable[[int, Cases, Prediction], Result]) -> list[Result]:
        """Predict X piece by piece, and warn once of its surprises.

        `read` gets each piece's first row number, its cases and their record.
        """
        table, results = self._matched(X), []
        with notes.one_warning(self.pool_) as tally:
            for piece in self._pieces(table):
                tally.add(table, *piece)
                results.append(read(*piece))
        return results

    def _apply(self, X: Any, read: Callable[[Prediction], Array]) -> Array:
        return np.concatenate(self.map_pieces(X, lambda _, __, prediction: read(prediction)))

    def _pieces(self, X: Table) -> Iterator[tuple[int, Cases, Prediction]]:
        start = 0
        for chunk in _chunks(X):
            for cases in self.pool_.cases(chunk, CHUNK_ROWS):
                yield start, cases, cases.predict(self.chain_)
                start += len(cases.cells)

    def _matched(self, X: Any) -> Table:
        """Return X's columns as they were at fit.

        scikit-learn's checks cost more than a row does, so they run only to word a complaint.
        """
        if not hasattr(self, "chain_"):
            check_is_fitted(self)
        X, schema = check_input(X), self.pool_.schema
        X = schema.match(X)
        is_named = isinstance(schema.template, pd.DataFrame)
        if (
            schema.reduction
            or isinstance(X, pd.DataFrame) != is_named
            or X.shape[1] != len(schema.labels)
        ):
            validate_data(self, X, reset=False, skip_check_array=True)
        return X  # type: ignore[no-any-return]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def _chunks(X: Table) -> Iterator[Table]:
    for first in range(0, X.shape[0], CHUNK_ROWS):
        yield X if X.shape[0] <= CHUNK_ROWS else take_rows(X, slice(first, first + CHUNK_ROWS))


def _index(X: Any, result: Table) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(result.shape[0])
