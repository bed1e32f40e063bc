"""What a report has to show, in one form for a fitted model and for a comparison."""

import warnings
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from combiner.engine.estimator import Combiner
from combiner.engine.folds import PARTS, divide
from combiner.engine.gains import measure_name
from combiner.engine.prediction import Prediction
from combiner.engine.regions import COLUMNS, find_regions
from combiner.engine.stream.stream import Stream
from combiner.engine.surprises.mixture import Cases
from combiner.kernels.ranks import interval_p_values, nested_ends
from combiner.simulation.measures import holds
from combiner.simulation.result import Comparison
from combiner.simulation.statistics import judged
from combiner.simulation.unseen import LEVELS, UnseenRows, covered_at_levels
from combiner.simulation.verdicts import say_evaluation, say_verdict
from combiner.typing import Array

BINS = 10


@dataclass
class Findings:
    """The answer, and the evidence for it.

    Attributes
    ----------
    verdict : str
    helped : bool
    board : DataFrame
        A line for each member and each way of combining them, best first: `kind`, `rmse`, `gain`
        and whatever else the source measured.
    lead : int
        The position in `board` of the combination that the verdict is about.
    measure : str
        What gains are measured in.
    regions : DataFrame
        As `Combiner.regions` gives them.
    unseen : UnseenRows or None
        None if that combination failed.
    """

    verdict: str
    helped: bool
    board: pd.DataFrame
    lead: int
    measure: str
    regions: pd.DataFrame
    unseen: UnseenRows | None

    @property
    def rows(self) -> UnseenRows:
        if self.unseen is None:
            raise ValueError("The lead rule failed in every split, so there are no rows to draw.")
        return self.unseen

    @cached_property
    def telling_features(self) -> list[str]:
        """The features that vary, starting with those that explain most of the weights' change."""
        weights = self.rows.weights.to_numpy()
        weights = (weights - weights.mean(axis=0)).round(9)
        explained = {}
        for name, column in self.rows.features.items():
            codes = bins(column)
            if codes.max() > 0:
                sums = np.stack([np.bincount(codes, member) for member in weights.T])
                # Any division explains a little by chance, and a finer one more.
                chance = codes.max() * weights.var(axis=0).sum()
                explained[str(name)] = (sums**2 / np.bincount(codes)).sum() - chance
        return sorted(explained, key=lambda name: -explained[name])


Source: TypeAlias = Combiner | Comparison | Findings


def bins(column: pd.Series) -> Array:
    """Number each row's category, or its tenth of an ordered column. Gaps come last."""
    if not is_category(column) and column.nunique() > BINS:
        column = BINS * (column.rank(method="min") - 1) // column.count()
    return pd.factorize(column, sort=True, use_na_sentinel=False)[0]


def is_category(column: pd.Series) -> bool:
    return column.dtype.kind not in "fM"


def find(source: Source) -> Findings:
    """Gather the findings, unless that is already done."""
    if isinstance(source, Findings):
        return source
    if isinstance(source, Comparison):
        return _of_comparison(source)
    if isinstance(source, Combiner):
        return _of_model(source)
    raise TypeError(
        f"Give a fitted Combiner or the result of compare, not a {type(source).__name__}."
    )


def _of_comparison(comparison: Comparison) -> Findings:
    board = comparison.summary().reset_index("kind")
    board = board[board["kind"].isin(["rule", "oracle", "member"])]
    board = board.iloc[np.argsort(judged(board).to_numpy(), kind="stable")]
    lead = int(np.argmax((board["kind"] == "rule") & (board.index == comparison.lead)))
    return Findings(
        comparison.verdict(),
        comparison.locality_helped,
        board,
        lead,
        measure_name(comparison.loss),
        _regions_of(comparison),
        comparison.unseen,
    )


def _regions_of(comparison: Comparison) -> pd.DataFrame:
    if (rows := comparison.unseen) is None:
        return pd.DataFrame(columns=COLUMNS)
    y, groups = (rows.outcomes[name].to_numpy() for name in ("actual", "group"))
    weights = rows.weights.to_numpy()
    return find_regions(rows.features, rows.predictions, weights, y, groups, comparison.loss)


def _of_model(model: Combiner) -> Findings:
    board = model.leaderboard()
    evidence, held_out = model.chain_.evidence_, model.chain_.held_out_
    # Repeated folds hold a row out several times, and it is shown once.
    once = np.unique(evidence.positions, return_index=True)[1]
    y, times = evidence.reference.y, {}
    if isinstance(model.chain_, Stream):
        ledger = model.chain_.judged_
        covered = covered_at_levels(ledger.p_values)
        times["time"] = model.pool_.schema.shown_times(ledger.times[once])
    else:
        scores = held_out.distribution.scores(y)
        covered = cross_covered(scores, evidence.reference.groups)
    unseen = UnseenRows.build(
        model.pool_,
        evidence.positions[once],
        features=held_out.rows.features[once],
        predictions=held_out.rows.predictions[once],
        weights=held_out.weights[once],
        covered=covered[once],
        actual=y[once],
        prediction=held_out.value[once],
        expected_error=held_out.expected_error[once],
        **times,
    )
    return _of_board(board, say_verdict(model), model.regions(), unseen)


def of_new_rows(model: Combiner, X: Any, y: Any) -> Findings:
    """Gather the findings of a fitted model on rows that it has not seen."""
    board, actual = model.evaluate(X, y), np.asarray(y, dtype=float).ravel()

    def read(start: int, cases: Cases, prediction: Prediction) -> UnseenRows:
        positions = start + np.arange(len(cases.cells))
        bounds = map(prediction.distribution.interval, LEVELS)
        return UnseenRows.build(
            model.pool_,
            positions,
            features=model.pool_.schema.features(cases.cells),
            predictions=prediction.rows.predictions,
            weights=prediction.weights,
            covered=np.column_stack([holds(actual[positions], each) for each in bounds]),
            actual=actual[positions],
            prediction=prediction.value,
            expected_error=prediction.expected_error,
        )

    with warnings.catch_warnings(action="ignore"):  # `evaluate` has given them.
        unseen = reduce(UnseenRows.joined, model.map_pieces(X, read))
    shown = board.drop(columns=["expected_error", "coverage", "width"])
    return _of_board(shown, " ".join(say_evaluation(board)), model.regions(), unseen)


def _of_board(
    board: pd.DataFrame, verdict: str, regions: pd.DataFrame, unseen: UnseenRows
) -> Findings:
    helped = bool(board["locality_helped"].iloc[-1])
    board = board.assign(kind=["member"] * (len(board) - 2) + ["rule"] * 2)
    board = board.iloc[np.argsort(judged(board).to_numpy(), kind="stable")]
    return Findings(
        verdict,
        helped,
        board,
        list(board.index).index("combination"),
        board.attrs["measure"],
        regions,
        unseen,
    )


def cross_covered(scores: Array, groups: Array) -> Array:
    """Say at each level whether a row is covered when only other groups set the calibration."""
    parts, p = divide(groups, PARTS, seed=0), np.empty(len(scores))
    for part in np.unique(parts):
        p[parts == part] = interval_p_values(
            nested_ends(scores[parts != part]), scores[parts == part]
        )
    return covered_at_levels(p)
