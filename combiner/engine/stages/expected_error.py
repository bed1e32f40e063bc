"""How far each prediction is expected to miss, and to which side."""

from typing import NamedTuple, Self

import numpy as np

from combiner.engine.evidence import Evidence
from combiner.engine.prediction import Prediction, Stage, weighted
from combiner.engine.spread import Spread
from combiner.evidence import Reference, bounded
from combiner.kernels import log_linear
from combiner.kernels.bounding_box import BoundingBox
from combiner.kernels.forest import forest_means, pairs_for
from combiner.kernels.neighbours import Neighbours
from combiner.panel import kernel_inputs
from combiner.typing import Array

# The covariates, each with the slope that its coefficient is shrunk toward.
PRIOR_SLOPES = {
    "local_error": 0.35,
    "nearby_error": 0.35,
    "member_error": 0.1,
    "member_spread": 0.1,
    "distance": 0.1,
}
MAX_INDEXED_ROWS = 8000
SHORTEST_REACH = 0.5  # on a grid every held-out row has a twin, and the reach would be zero
LEAST_SPREAD, LEAST_SIZE = 0.2, 0.03
SMALLEST = 1e-12


class LocalMeans(NamedTuple):
    """What the two forests and the neighbour index know of the errors around some rows."""

    root_error: Array
    squares_below: Array
    squares_above: Array
    member_errors: Array
    nearby_root_error: Array
    distance: Array

    @classmethod
    def of(cls, by_context: Array, by_place: Array, distance: Array) -> Self:
        root_error, below, above = by_context[:, :3].T
        return cls(root_error, below, above, by_context[:, 3:], by_place[:, 0], distance)


class ExpectedError(Stage):
    """A gamma regression of the absolute residual on the logarithms of a few covariates.

    They are two forests' estimates of it, the trusted members' own local errors, their spread,
    the distance to the nearest row, and the reliability scores. Two quantile regressions on the
    same covariates then shape the lower and the upper side.

    Parameters
    ----------
    floor : float
        Added to each covariate before its logarithm, as a share of its typical value.
    skew_share : float
        How much of the local errors' skew the two sides start from.
    """

    gives = "spread"

    def __init__(self, *, floor: float = 0.03, skew_share: float = 0.2) -> None:
        self.floor = floor
        self.skew_share = skew_share

    def fit_predict(self, evidence: Evidence, held_out: Prediction) -> Spread:
        reference, weights = evidence.reference, evidence.reference.row_weights
        residual = bounded((reference.y - held_out.centre)[:, None] / reference.scale)[:, 0]
        local = self._fit_local_means(reference, held_out, residual)
        covariates = _covariates(held_out, local)
        self.typical_ = _typical(covariates)

        # Rows that are hit exactly, as on a bound, would pull a logarithm down without end.
        sizes = np.maximum(np.abs(residual), LEAST_SIZE * np.abs(residual).mean() + SMALLEST)
        logs = self._logs(held_out, covariates)
        prior = np.zeros(logs.shape[1])
        prior[: len(covariates)] = [PRIOR_SLOPES[name] for name in self.typical_]
        self.mean_, mean = reference.cross_fit(
            lambda rows: log_linear.fit_mean(logs[rows], sizes[rows], prior, weights[rows])
        )
        expected, skew = log_linear.predict(logs, mean), self._skew(local)

        def fit_side(sign: int) -> tuple[Array, Array]:
            shape, start = np.column_stack([logs, skew]), self._side(expected, sign * skew)
            ratios = sign * residual / start
            coefficients, by_row = reference.cross_fit(
                lambda rows: log_linear.fit_quantile(shape[rows], ratios[rows], weights[rows])
            )
            return coefficients, start * log_linear.predict(shape, by_row)

        (self.below_, below), (self.above_, above) = fit_side(-1), fit_side(1)
        return Spread(*(scale * reference.scale for scale in (expected, below, above)))

    def predict(self, prediction: Prediction) -> Spread:
        inputs = _inputs(prediction)
        distance = prediction.rows.neighbours(self.index_, 1)[0][:, 0]
        by_place = self.by_place_(_place(prediction, inputs))
        local = LocalMeans.of(self.by_context_(inputs), by_place, distance)
        logs, skew = self._logs(prediction, _covariates(prediction, local)), self._skew(local)
        # Trees see nothing new beyond the data, so the growth there is imposed.
        remoteness = (distance / self.reach_).clip(1, 1e30)
        growth = np.maximum(np.hypot(1, self.box_.excess(inputs)), remoteness)
        unit = growth * prediction.scores.panel.scale_
        expected, shape = log_linear.predict(logs, self.mean_) * unit, np.column_stack([logs, skew])
        return Spread(
            expected,
            below=self._side(expected, -skew) * log_linear.predict(shape, self.below_),
            above=self._side(expected, skew) * log_linear.predict(shape, self.above_),
            by_member=local.member_errors * unit[:, None],
            remoteness=remoteness,
            growth=growth,
        )

    def _fit_local_means(
        self, reference: Reference, held_out: Prediction, residual: Array
    ) -> LocalMeans:
        inputs, member_errors = _inputs(held_out), np.abs(reference.bounded_residuals)
        self.box_, pairs = BoundingBox(inputs), pairs_for(len(inputs), 30)
        # Square roots keep a few large errors from deciding the splits and the means.
        root = np.sqrt(np.abs(residual))[:, None]
        trusted_root = np.sqrt((member_errors * held_out.weights).sum(axis=1, keepdims=True))
        values = np.hstack([root, np.maximum(residual[:, None] * [-1, 1], 0) ** 2, member_errors])
        self.by_context_, by_context = forest_means(
            reference, inputs, np.hstack([root, trusted_root]), values, pairs=pairs, share_tried=0.7
        )
        place = _place(held_out, inputs)
        self.by_place_, by_place = forest_means(
            reference, place, root, root, min_leaf=3, pairs=pairs, share_tried=1.0, cuts=2
        )
        self.by_context_, self.by_place_ = self.by_context_.rounded(), self.by_place_.rounded()
        self.index_, distance = _nearest_held_out(reference)
        self.reach_ = max(float(np.quantile(distance, 0.99)), SHORTEST_REACH)
        return LocalMeans.of(by_context, by_place, distance)

    def _logs(self, prediction: Prediction, covariates: dict[str, Array]) -> Array:
        ratios = np.column_stack([covariates[name] / size for name, size in self.typical_.items()])
        logs = np.log(np.minimum(ratios, 1e6) + self.floor)
        return np.concatenate([logs, _trusted_scores(prediction)], axis=1)

    def _skew(self, local: LocalMeans) -> Array:
        """Return the log ratio of the local errors above the prediction to those below it."""
        least = self.floor * self.typical_["local_error"]
        above, below = np.sqrt(local.squares_above) + least, np.sqrt(local.squares_below) + least
        return np.asarray(np.log(above / below))

    def _side(self, expected: Array, skew: Array) -> Array:
        return np.asarray(2 * expected / (1 + np.exp(-self.skew_share * skew)))


def _trusted_scores(prediction: Prediction) -> Array:
    return np.asarray(np.einsum("ij,ijk->ik", prediction.weights, prediction.scores.scaled))


def _inputs(prediction: Prediction) -> Array:
    scores, trusted = prediction.scores, _trusted_scores(prediction)
    centre = scores.panel.standardise(prediction.centre)
    return kernel_inputs(prediction.rows, scores.panel_predictions, centre, trusted)


def _place(prediction: Prediction, inputs: Array) -> Array:
    """Keep only the features and the prediction, so that a forest splits them more finely."""
    return inputs[:, : prediction.rows.features.shape[1] + 1]


def _covariates(prediction: Prediction, local: LocalMeans) -> dict[str, Array]:
    members, panel = prediction.rows.predictions, prediction.scores.panel
    # About the constant blend, since the held-out predictions vary more than the final one.
    constant = members @ panel.global_weights_
    return {
        "local_error": local.root_error**2,
        "nearby_error": local.nearby_root_error**2,
        "member_error": weighted(prediction.weights, local.member_errors),
        "member_spread": np.abs(members - constant[:, None]) @ panel.global_weights_ / panel.scale_,
        "distance": local.distance,
    }


def _typical(covariates: dict[str, Array]) -> dict[str, float]:
    typical = {
        name: float(np.median(values) + 0.02 * values.mean() + SMALLEST)
        for name, values in covariates.items()
    }
    # Where one member holds all the weight the spread is rounding, and must not look large.
    typical["member_spread"] = max(typical["member_spread"], LEAST_SPREAD * typical["local_error"])
    return typical


def _nearest_held_out(reference: Reference) -> tuple[Neighbours, Array]:
    """Index the reference rows, and find how far each is from those of the other parts."""
    indexed = np.random.default_rng(reference.seed).permutation(len(reference))
    distance = np.empty(len(reference))
    for train, test in reference.splits():
        others = indexed[np.isin(indexed, train)][:MAX_INDEXED_ROWS]
        nearest, _ = Neighbours(reference.features[others]).query(reference.features[test], 1)
        distance[test] = nearest[:, 0]
    return Neighbours(reference.features[indexed[:MAX_INDEXED_ROWS]]), distance
