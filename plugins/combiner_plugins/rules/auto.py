"""The default rule: local weights, as far as held-out rows support them."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.kernels.significance import shrinkage
from combiner.scores import Scores
from combiner.typing import Array
from combiner_plugins.rules.gate import FeatureGate, Gate, ScoreGate
from combiner_plugins.rules.local_covariance import LocalCovariance

# A candidate below this share is not worth its time at prediction.
SMALLEST_SHARE = 0.03


class Auto(BaseEstimator):
    """A convex blend of candidate weights, fitted to the candidates' held-out loss.

    It starts from the global weights, which stay where locality does not help. The candidates then
    join one by one. Each moves the blend toward the new best by 1 - threshold / t^2, where t is
    the t statistic of the held-out gain. Candidates that overfit more have higher thresholds.

    Parameters
    ----------
    covariance, score_gate, feature_gate : bool, default=True
        Which other sources offer candidates: the local error covariance, a gate on the
        reliability scores, and a gate on the features.
    """

    wants_correction = wants_tracking = True
    default_reliability = ("boosting_opinion", "rbf_opinion", "kernel_opinion", "outlying")

    def __init__(
        self, *, covariance: bool = True, score_gate: bool = True, feature_gate: bool = True
    ) -> None:
        self.covariance = covariance
        self.score_gate = score_gate
        self.feature_gate = feature_gate

    def fit(self, reference: Reference, scores: Scores) -> Self:
        self.global_weights_ = reference.global_weights
        self.sources_: list[LocalCovariance | Gate] = []
        if self.covariance:
            self.sources_.append(LocalCovariance())
        if self.score_gate and "unsigned" in scores.outputs.values():
            self.sources_.append(ScoreGate())
        if self.feature_gate:
            self.sources_.append(FeatureGate())
        offers = [[reference.held_out_global_weights]]
        offers += [source.fit_weights(reference, scores) for source in self.sources_]
        candidates = np.array([weights for offer in offers for weights in offer])
        errors = np.einsum("cij,ij->ic", candidates, reference.member_residuals)
        thresholds = [threshold for source in self.sources_ for threshold in source.thresholds]

        def choose(rows: Array) -> Array:
            known, objective = errors[rows], reference.objective.take(rows)
            shares = np.eye(len(candidates))[0]
            for count, threshold in enumerate(thresholds, start=2):
                best = np.zeros(len(candidates))
                best[:count] = objective.best_blend(known[:, :count])
                saved = objective.saved(known @ shares, known @ best)
                shares += (best - shares) * shrinkage(saved, reference.groups[rows], threshold)
            shares[shares < SMALLEST_SHARE] = 0
            return np.asarray(shares / shares.sum())

        shares, held_out_shares = reference.cross_fit(choose)
        self.shares_ = np.split(shares, np.cumsum([len(offer) for offer in offers[:-1]], dtype=int))
        if self.covariance:
            self.sources_[0].keep_for(self.shares_[1])
        self.held_out_ = np.einsum("cij,ic->ij", candidates, held_out_shares)
        return self

    def weights(self, rows: Rows, scores: Scores) -> Array:
        weights = np.full(rows.predictions.shape, self.shares_[0] * self.global_weights_)
        for source, shares in zip(self.sources_, self.shares_[1:], strict=True):
            if shares.any():
                weights += source.weights(rows, scores, shares)
        return weights

    def held_out_weights(self, reference: Reference, scores: Scores) -> Array:
        return np.asarray(self.held_out_)
