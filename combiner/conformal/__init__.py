"""Conformal predictors: sets and p-values that are valid for exchangeable rows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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

# The engine imports `ranks`, and the predictors import the engine, so they load on first use.
_MODULES = (
    "measures",
    "ridge.regressor",
    "class_measures",
    "classifier",
    "regression_measures",
    "full",
    "inductive",
    "online",
)


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
