"""Turns any reliability estimator's scores into positive scales for residuals."""

from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from combiner.engine.evidence import Evidence
from combiner.engine.specs import build
from combiner.engine.stages.holdout import HoldOut
from combiner.engine.stages.reliability import Scorer
from combiner.rows import Rows
from combiner.typing import Array

OFFSETS = 4.0 ** np.arange(-3, 4)
POWERS = (1.0, 0.5)  # the root suits scores that are variances


class Difficulty:
    """The scale (score / typical score) ^ power + offset, for a pool of one member.

    Scores come in any units, and some say little. So the power and the offset are those under
    which the held-out residuals of the training rows are likeliest as Laplace noise: a useless
    score gets a large offset, and nearly constant widths.
    """

    def __init__(self, reliability: Any, offset: float | str, evidence: Evidence) -> None:
        if offset != "auto" and not (isinstance(offset, Real) and 0 < offset < np.inf):
            raise ValueError(f"offset must be 'auto' or a positive number; got {offset!r}.")
        reference = evidence.reference
        estimator = build("reliability", reliability, ("fit", "estimate"))
        scorer = Scorer(type(estimator).__name__, estimator)
        self.scorer, readings = scorer.fit_held_out(HoldOut(evidence))
        scores = self._sizes(readings)

        known = np.isfinite(scores)
        self.lowest = float(scores[known].min(initial=0.0))
        positive = scores[known & (scores > self.lowest)] - self.lowest
        self.typical = float(np.median(positive)) if len(positive) else 1.0
        relative, errors = self._relative(scores[known]), reference.bounded_residuals[known, 0]
        self.power, self.offset = 1.0, 1.0 if offset == "auto" else float(offset)
        if offset == "auto" and errors.any():
            self.power, self.offset = min(
                product(POWERS, OFFSETS.tolist()),
                key=lambda pair: _laplace_loss(errors, relative ** pair[0] + pair[1]),
            )

    def __call__(self, rows: Rows) -> Array:
        scores = self._sizes(self.scorer.read(rows))
        return np.asarray(self._relative(scores) ** self.power + self.offset)

    def _sizes(self, scores: Array) -> Array:
        return np.abs(scores[:, 0]) if self.scorer.output in ("signed", "bias") else scores[:, 0]

    def _relative(self, scores: Array) -> Array:
        return np.nan_to_num((scores - self.lowest) / self.typical, nan=1.0).clip(0, 1e12)


def _laplace_loss(errors: Array, scales: Array) -> float:
    return float(np.log(scales).mean() + np.log(np.abs(errors / scales).mean()))
