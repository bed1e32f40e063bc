"""What a learned kernel sees of a row, on scales that are free of the user's units."""

import numpy as np

from combiner.evidence import Reference, Rows
from combiner.scores import Scores
from combiner.typing import Array

# What the leaves store grows with the members, or their square, so only the leading ones count.
MAX_MEMBERS = 16


class Panel:
    """The leading members, followed by one opinion of the target from each signed estimator."""

    def __init__(self, reference: Reference, scores: Scores) -> None:
        errors = reference.row_weights @ reference.bounded_residuals**2
        self.members = np.sort(np.lexsort((errors, -reference.global_weights))[:MAX_MEMBERS])
        self.global_weights = reference.global_weights
        self.signed = scores.signed
        self.centre, self.scale = float(np.median(reference.y)), reference.scale

    def standardise(self, values: Array) -> Array:
        return np.asarray(((values - self.centre) / self.scale).clip(-1e15, 1e15))

    def __call__(self, rows: Rows, scores: Scores) -> Array:
        """Return the standardised predictions, of shape (rows, members + opinions)."""

        def compute() -> Array:
            opinions = [
                (rows.predictions + scores.bias(name)) @ self.global_weights for name in self.signed
            ]
            return self.standardise(np.column_stack([rows.predictions[:, self.members], *opinions]))

        return np.asarray(rows.shared(self, compute))


def context(rows: Rows, panel: Array, blend: Array, *more: Array) -> Array:
    """Return the features, a standardised blend, and how far the panel stands from it."""
    offsets = panel - blend[:, None]
    spread = np.abs(offsets).sum(axis=1, keepdims=True)
    return np.concatenate([rows.features, blend[:, None], spread, offsets, *more], axis=1)


class Extent:
    """The box that holds the reference rows' inputs, at least one standard deviation wide."""

    def __init__(self, inputs: Array) -> None:
        low, high = inputs.min(axis=0), inputs.max(axis=0)
        self.middle, self.width = (low + high) / 2, np.maximum(high - low, 1)

    def excess(self, inputs: Array) -> Array:
        """Return how far each row lies outside the box, in widths of the box."""
        reach = (np.abs(inputs - self.middle) / self.width).max(axis=1)
        return np.asarray(np.clip(reach - 0.5, 0, 1e30))


class ScoreScaler:
    """Standardises each unsigned estimator's scores, all members together.

    Scores may be zero or negative, so asinh stands in for the logarithm. A missing score becomes
    the member's mean, which says nothing.
    """

    def __init__(self, scores: Scores) -> None:
        self.constants: dict[str, tuple[float, float, float, Array]] = {}
        for name in [name for name in scores if name not in scores.signed]:
            values = scores[name]
            known = np.isfinite(values)
            if known.any() and np.ptp(values[known]) > 1e-9 * np.abs(values[known]).max():
                unit = 0.2 * float(np.median(np.abs(values[known & (values != 0)])))
                bent = np.arcsinh(np.where(known, values, 0) / unit)
                centre, spread = float(bent[known].mean()), float(bent[known].std())
                fill = np.where(known, bent - centre, 0).sum(axis=0) / known.sum(axis=0).clip(1)
                self.constants[name] = (unit, centre, spread, fill / spread)

    def __call__(self, rows: Rows, scores: Scores) -> Array:
        """Return an array of shape (rows, members, estimators)."""
        scaled = np.empty((*rows.predictions.shape, len(self.constants)))
        for position, (name, (unit, centre, spread, fill)) in enumerate(self.constants.items()):
            values = (np.arcsinh(scores[name] / unit) - centre) / spread
            scaled[:, :, position] = np.where(np.isnan(values), fill, values).clip(-4, 4)
        return scaled
