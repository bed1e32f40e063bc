"""Findings in sentences."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from combiner.engine.estimator import Combiner
from combiner.engine.gains import SIGNIFICANCE
from combiner.simulation.tables import cell
from combiner.text import listed

STEADY = 0.01  # a weight's standard deviation, below which it hardly changes
NOTICEABLE, LARGE = 0.0005, 0.05  # gains


class Gain(NamedTuple):
    """What a combination saved against the best constant weights.

    Attributes
    ----------
    total, of_weights : float
        With its correction, and without.
    is_sure, weights_are_sure : bool
        Whether each is more than noise explains.
    weight_spread : float
        The largest standard deviation of a member's weight.
    """

    total: float
    of_weights: float
    is_sure: bool
    weights_are_sure: bool
    weight_spread: float


def say_p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def say_size(gain: float, measure: str) -> str:
    if abs(gain) < NOTICEABLE:
        return f"its error ({measure}) was the same as"
    return f"its error ({measure}) was {abs(gain):.1%} {'lower' if gain > 0 else 'higher'} than"


def say_gain(gain: Gain, sureness: str, measure: str) -> str:
    """Answer whether local weighting helped, by how much, how surely, and what earned it."""
    if gain.is_sure and gain.weight_spread < STEADY:
        opening = "Combining helped, though the weights hardly change from row to row"
    elif gain.is_sure and gain.weights_are_sure:
        opening = "Local weighting helped"
    elif gain.is_sure:
        opening = "Combining helped, though not clearly through the weights alone"
    elif gain.total >= LARGE:
        opening = (
            "Local weighting may have helped a lot, but there is too little evidence to be sure"
        )
    elif gain.total >= NOTICEABLE:
        opening = "Local weighting did not clearly help"
    else:
        opening = "Local weighting did not help"
    said = (
        f"{opening}: {say_size(gain.total, measure)} with the best constant weights ({sureness})."
    )
    if min(gain.total, abs(gain.total - gain.of_weights)) < NOTICEABLE:
        return said
    # Rounded first, so that the two parts add up to the whole as it is printed.
    added = 100 * (round(gain.total, 3) - round(gain.of_weights, 3))
    return (
        f"{said} By themselves the weights earned {gain.of_weights:z.1%}, and the correction "
        f"{'added' if added >= 0 else 'took back'} {abs(added):.1f} points."
    )


def say_one_member(gain: float, sureness: str, measure: str) -> str:
    said = "There is one member, so there was nothing to weigh it against."
    if not abs(gain) >= NOTICEABLE:
        return said
    return f"{said} With the correction, {say_size(gain, measure)} without ({sureness})."


def say_verdict(model: Combiner) -> str:
    """Give that answer for a fitted model, and what to expect of new subjects."""
    board, rows = model.leaderboard(), len(np.unique(model.chain_.evidence_.positions))
    subjects = [
        f"For a {column!r} that the model has not seen, expect an RMSE of about {rmse:.4g}, "
        f"and not {board['rmse'].iloc[-1]:.4g}."
        for column, rmse in board.attrs["rmse_on_new_levels"].items()
    ]
    return " ".join([_say_board(board, f"{rows:,} held-out rows"), *subjects])


def say_evaluation(board: pd.DataFrame) -> list[str]:
    """Put what `Combiner.evaluate` found into sentences."""
    line, about = board.iloc[-1], board.attrs
    level, expected = 100 * about["confidence_level"], line["expected_error"]
    shifted = f"The values of {listed(about['shifted'], 12)} have" if about["shifted"] else None
    return [
        _say_board(board, f"{about['rows']:,} new rows"),
        f"The {level:.4g}% intervals held {line['coverage']:.1%} of the targets.",
        f"The mean absolute error was {line['mae']:.4g}, where {expected:.4g} was expected.",
        f"{shifted or 'No column has'} shifted since training.",
    ]


def say_regions(regions: pd.DataFrame, measure: str) -> list[str]:
    """Put each line of `Combiner.regions` into a sentence."""
    return [
        f"Where {where} ({rows:,} rows), {member} leads and gets {weight:.0%} of the weight. "
        f"Its {measure} there is {cell(error)}, against {cell(next_error)} for {next_best}."
        for where, member, rows, weight, error, next_best, next_error in regions.to_numpy()
    ] or ["No simple condition on the columns marks out a region where one member leads."]


def _say_board(board: pd.DataFrame, rows: str) -> str:
    line, about = board.iloc[-1], board.attrs
    sureness = f"on {rows}, {say_p(line['p_value'])}"
    if len(board) == 3:
        return say_one_member(line["gain"], sureness, about["measure"])
    surely = bool(line["p_value"] < SIGNIFICANCE), bool(line["locality_helped"])
    gain = Gain(line["gain"], line["gain_of_weights"], *surely, about["weight_spread"])
    return say_gain(gain, sureness, about["measure"])
