"""Conformal predictors: sets and p-values that are valid for exchangeable rows."""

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
