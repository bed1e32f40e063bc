"""Ridge regressions of a positive scale, exp(intercept + covariates . slopes)."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from combiner.typing import Array

MAX_ROWS = 10_000
MEAN_PENALTY = 100.0
QUANTILE_PENALTY = 100.0
QUANTILE = 0.95
ROUNDING = 0.1


def predict(covariates: Array, coefficients: Array) -> Array:
    """Return the scale. The coefficients, intercept first, may differ by row."""
    exponent = coefficients[..., 0] + (covariates * coefficients[..., 1:]).sum(axis=1)
    return np.asarray(np.exp(exponent.clip(-60, 60)))


def fit_mean(covariates: Array, sizes: Array, prior: Array, weights: Array) -> Array:
    """Fit the mean of positive sizes by gamma regression. No slope may be negative."""
    start = np.append(
        np.log(np.average(sizes / predict(covariates, np.append(0, prior)), weights=weights)), prior
    )

    def loss(rows: slice, scale: Array) -> tuple[Array, Array]:
        ratio = sizes[rows] / scale
        return ratio + np.log(scale), 1 - ratio

    return _minimise(loss, covariates, weights, start, MEAN_PENALTY, lowest_slope=0.0)


def fit_quantile(covariates: Array, ratios: Array, weights: Array) -> Array:
    """Fit the upper quantile of signed ratios by the pinball loss, with its corner rounded."""
    level = max(float(np.quantile(ratios, QUANTILE, weights=weights, method="inverted_cdf")), 0.2)
    start = np.append(np.log(level), np.zeros(covariates.shape[1]))

    def loss(rows: slice, scale: Array) -> tuple[Array, Array]:
        over = (ratios[rows] - scale) / level
        value = QUANTILE * over + ROUNDING * np.logaddexp(0, -over / ROUNDING)
        return value, (expit(-over / ROUNDING) - QUANTILE) * scale / level

    return _minimise(loss, covariates, weights, start, QUANTILE_PENALTY, lowest_slope=None)


def _minimise(
    loss: Callable[[slice, Array], tuple[Array, Array]],
    covariates: Array,
    weights: Array,
    start: Array,
    penalty: float,
    lowest_slope: float | None,
) -> Array:
    """Minimise a loss that gives each row's value, and its slope in the log of the scale."""
    rows = slice(None, None, 1 + len(covariates) // MAX_ROWS)
    design = np.column_stack([np.ones(len(covariates)), covariates])[rows]
    # Together the rows count as their effective number against the penalty.
    shares = weights[rows] * weights[rows].sum() / (weights[rows] @ weights[rows])
    # Even the intercept is held a little, or with a handful of rows it could run away.
    penalties = np.append(0.5, np.full(covariates.shape[1], penalty))

    def objective(step: Array) -> tuple[float, Array]:
        values, slopes = loss(rows, np.exp((design @ (start + step)).clip(-60, 60)))
        pull = penalties * step
        value, gradient = shares @ values + pull @ step / 2, (shares * slopes) @ design + pull
        return value / len(design), gradient / len(design)

    bounds = [(None if lowest_slope is None else lowest_slope - s, None) for s in start[1:]]
    result = minimize(
        objective,
        np.zeros(len(start)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(None, None), *bounds],
        options={"ftol": 0, "gtol": 1e-6, "maxiter": 100},
    )
    return np.asarray(start + result.x)
