"""Conformal predictors: sets and p-values that are valid for exchangeable rows."""

from combiner.conformal.ridge.regressor import RidgeConformalRegressor

__all__ = ["RidgeConformalRegressor"]
