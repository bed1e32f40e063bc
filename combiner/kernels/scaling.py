"""Puts predictions and reliability scores on a scale that is free of the user's units."""

import numpy as np

from combiner.evidence import Reference, Rows
from combiner.protocols import Scores
from combiner.typing import Array


class ScoreScaler:
    """Standardises each estimator's scores, all members together, on a logarithm-like scale.

    Scores may be zero or negative, so the scale is asinh. A missing score becomes the member's
    mean, which says nothing.
    """

    def __init__(self, scores: Scores, members: Array) -> None:
        self.members = members
        self.constants: dict[str, tuple[float, float, float, Array]] = {}
        for name, values in scores.items():
            values = values[:, members]
            known = np.isfinite(values)
            if known.any() and np.ptp(values[known]) > 1e-9 * np.abs(values[known]).max():
                unit = 0.2 * float(np.median(np.abs(values[known & (values != 0)])))
                bent = np.arcsinh(np.where(known, values, 0) / unit)
                centre, spread = float(bent[known].mean()), float(bent[known].std())
                fill = np.where(known, bent - centre, 0).sum(axis=0) / known.sum(axis=0).clip(1)
                self.constants[name] = (unit, centre, spread, fill / spread)

    def __call__(self, scores: Scores, rows: int) -> Array:
        """Return an array of shape (rows, estimators, members)."""
        scaled = np.empty((rows, len(self.constants), len(self.members)))
        for position, (name, (unit, centre, spread, fill)) in enumerate(self.constants.items()):
            values = (np.arcsinh(scores[name][:, self.members] / unit) - centre) / spread
            scaled[:, position] = np.where(np.isnan(values), fill, values)
        return scaled.clip(-4, 4)


class Context:
    """What a learned kernel sees of a row: its features, the blend, and how the members differ."""

    def __init__(self, reference: Reference, members: Array) -> None:
        self.members = members
        self.centre, self.scale = float(reference.y.mean()), reference.scale

    def __call__(self, rows: Rows, blend: Array) -> tuple[Array, Array]:
        """Return the inputs, and each member's distance from the blend among them."""
        offsets = (rows.predictions[:, self.members] - blend[:, None]) / self.scale
        level = (blend - self.centre) / self.scale
        spread = np.abs(offsets).mean(axis=1)
        return np.column_stack([rows.features, level, spread, offsets]), offsets
