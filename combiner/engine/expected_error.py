"""How far each prediction is expected to miss, and to which side."""

import numpy as np

from combiner.engine.calibration import Spread
from combiner.engine.log_linear import fit_mean, fit_quantile, predict
from combiner.evidence import Reference, Rows, bounded
from combiner.kernels.context import Extent, Panel, ScoreScaler, context
from combiner.kernels.forest import forest_means
from combiner.kernels.neighbours import Neighbours
from combiner.scores import Scores
from combiner.typing import Array

MAX_INDEXED_ROWS = 8000
SHORTEST_REACH = 0.5  # on a grid every held-out row has a twin, and the reach would be zero
FLOOR = 0.03
LEAST_SPREAD = 0.2
SKEW_TRUSTED = 0.6
SMALLEST = 1e-12


class ExpectedError:
    """A gamma regression of the absolute residual on the logarithms of a few clues.

    The clues are two forests' estimates of it, the trusted members' own local errors, their
    spread, the distance to the nearest row, and the reliability scores. Two quantile regressions
    on the same clues then shape the lower and the upper side.
    """

    def fit(
        self, reference: Reference, scores: Scores, weights: Array, prediction: Array
    ) -> Spread:
        """Learn from the held-out predictions, and return the reference rows' held-out spread."""
        rows, self.panel, self.scaler = (
            reference.rows,
            Panel(reference, scores),
            ScoreScaler(scores),
        )
        residual = bounded((reference.y - prediction)[:, None] / reference.scale)
        size, member_sizes = np.abs(residual), np.abs(reference.bounded_residuals)
        inputs, trusted_scores = self._inputs(rows, scores, weights, prediction)
        self.extent = Extent(inputs)

        # Square roots keep a few large errors from deciding the splits and the means.
        roots = np.sqrt(np.column_stack([size, (member_sizes * weights).sum(axis=1)]))
        sides = np.maximum(residual * [-1, 1], 0) ** 2
        values = np.hstack([roots[:, :1], sides, member_sizes])
        self.by_context, in_context = forest_means(
            reference, inputs, roots, values, pairs=50, share_tried=0.7
        )
        self.by_place, in_place = forest_means(
            reference,
            _place(rows, inputs),
            roots[:, :1],
            roots[:, :1],
            min_leaf=3,
            pairs=50,
            share_tried=1.0,
            cuts=2,
        )
        self.index, distance = _nearest_held_out(reference)
        self.reach = max(float(np.quantile(distance, 0.99)), SHORTEST_REACH)

        clues = self._clues(rows, weights, in_context, in_place, distance)
        self.typical = np.median(clues, axis=0) + 0.02 * clues.mean(axis=0) + SMALLEST
        # Where one member holds all the weight the spread is rounding, and must not look large.
        self.typical[3] = max(self.typical[3], LEAST_SPREAD * self.typical[0])
        logs, skew = self._logs(clues, trusted_scores), _skew(in_context, self.typical[0])
        prior = np.zeros(logs.shape[1])
        prior[: len(self.typical)] = (0.35, 0.35, 0.1, 0.1, 0.1)
        size = size[:, 0] + SMALLEST
        self.mean, mean = reference.cross_fit(lambda i: fit_mean(logs[i], size[i], prior))
        expected = predict(logs, mean)

        shape, self.sides, scales = np.column_stack([logs, skew]), [], []
        for sign in (-1, 1):
            base = _side(expected, sign * skew)
            ratio = sign * residual[:, 0] / base
            coefficients, held_out = reference.cross_fit(
                lambda i, ratio=ratio: fit_quantile(shape[i], ratio[i])  # type: ignore[misc]
            )
            self.sides.append(coefficients)
            scales.append(base * predict(shape, held_out))
        return Spread(*(scale * reference.scale for scale in (expected, *scales)))

    def __call__(self, rows: Rows, scores: Scores, weights: Array, prediction: Array) -> Spread:
        inputs, trusted_scores = self._inputs(rows, scores, weights, prediction)
        in_context, in_place = self.by_context(inputs), self.by_place(_place(rows, inputs))
        distance = rows.neighbours(self.index, 1)[0][:, 0]
        clues = self._clues(rows, weights, in_context, in_place, distance)
        logs, skew = self._logs(clues, trusted_scores), _skew(in_context, self.typical[0])
        expected = predict(logs, self.mean) * self._unit(rows, inputs)
        shape = np.column_stack([logs, skew])
        below, above = (
            _side(expected, sign * skew) * predict(shape, coefficients)
            for sign, coefficients in zip((-1, 1), self.sides, strict=True)
        )
        return Spread(expected, below, above)

    def by_member(self, rows: Rows, scores: Scores, weights: Array, prediction: Array) -> Array:
        """Return each member's own expected absolute error."""
        inputs, _ = self._inputs(rows, scores, weights, prediction)
        return np.asarray(self.by_context(inputs)[:, 3:] * self._unit(rows, inputs)[:, None])

    def _unit(self, rows: Rows, inputs: Array) -> Array:
        # Trees see nothing new beyond the data, so the growth there is imposed.
        remoteness = (rows.neighbours(self.index, 1)[0][:, 0] / self.reach).clip(1, 1e30)
        growth = np.maximum(np.hypot(1, self.extent.excess(inputs)), remoteness)
        return np.asarray(growth * self.panel.scale)

    def _inputs(
        self, rows: Rows, scores: Scores, weights: Array, prediction: Array
    ) -> tuple[Array, Array]:
        trusted = np.einsum("ij,ijk->ik", weights, self.scaler(rows, scores))
        blend = self.panel.standardise(prediction)
        return context(rows, self.panel(rows, scores), blend, trusted), trusted

    def _clues(
        self,
        rows: Rows,
        weights: Array,
        in_context: Array,
        in_place: Array,
        distance: Array,
    ) -> Array:
        member_errors = (weights * in_context[:, 3:]).sum(axis=1)
        # About the constant blend, since the held-out predictions vary more than the final one.
        shares = self.panel.global_weights
        spread = np.abs(rows.predictions - (rows.predictions @ shares)[:, None]) @ shares
        return np.column_stack(
            [in_context[:, 0] ** 2, in_place**2, member_errors, spread / self.panel.scale, distance]
        )

    def _logs(self, clues: Array, trusted_scores: Array) -> Array:
        return np.hstack([np.log(np.minimum(clues / self.typical, 1e6) + FLOOR), trusted_scores])


def _place(rows: Rows, inputs: Array) -> Array:
    """Keep only the features and the prediction, so that a forest splits them more finely."""
    return inputs[:, : rows.features.shape[1] + 1]


def _skew(in_context: Array, typical: float) -> Array:
    """Return the log ratio of the local errors above the prediction to those below it."""
    below, above = np.sqrt(in_context[:, 1:3].T) + FLOOR * typical
    return np.asarray(np.log(above / below))


def _side(expected: Array, skew: Array) -> Array:
    return np.asarray(2 * expected / (1 + np.exp(-SKEW_TRUSTED * skew)))


def _nearest_held_out(reference: Reference) -> tuple[Neighbours, Array]:
    """Index the reference rows, and find how far each is from those of the other parts."""
    indexed = np.random.default_rng(reference.seed).permutation(len(reference))
    distance = np.empty(len(reference))
    for train, test in reference.splits():
        others = indexed[np.isin(indexed, train)][:MAX_INDEXED_ROWS]
        nearest, _ = Neighbours(reference.features[others]).query(reference.features[test], 1)
        distance[test] = nearest[:, 0]
    return Neighbours(reference.features[indexed[:MAX_INDEXED_ROWS]]), distance
