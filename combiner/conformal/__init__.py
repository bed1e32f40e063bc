"""Conformal predictors, which give a single model intervals or sets with guaranteed coverage.

They are scikit-learn estimators, and work without `Combiner`. The guarantee holds on average over
exchangeable rows. Where a method takes `tau`, pass one uniform draw from 0 to 1 for each row to
get the smoothed form, which breaks ties at random and so makes the error rate exact.
"""

from combiner.conformal.class_measures import (
    NearestNeighbourMeasure,
    NetworkMeasure,
    PosteriorMeasure,
)
from combiner.conformal.classifier import ConformalClassifier
from combiner.conformal.full import FullConformalRegressor
from combiner.conformal.inductive import InductiveConformalRegressor
from combiner.conformal.measures import Measure
from combiner.conformal.online import run_online
from combiner.conformal.regression_measures import PosteriorTailMeasure, ResidualMeasure
from combiner.conformal.ridge.regressor import RidgeConformalRegressor

__all__ = [
    "ConformalClassifier",
    "FullConformalRegressor",
    "InductiveConformalRegressor",
    "Measure",
    "NearestNeighbourMeasure",
    "NetworkMeasure",
    "PosteriorMeasure",
    "PosteriorTailMeasure",
    "ResidualMeasure",
    "RidgeConformalRegressor",
    "run_online",
]
