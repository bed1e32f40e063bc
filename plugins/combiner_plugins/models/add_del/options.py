"""Checks of the options that the linear model and the network share."""

from numbers import Integral, Real
from typing import Any

from sklearn.utils import check_scalar

COVARIANCES = ("hessian", "subsamples", "jackknife")
MAX_WEIGHTS = 1000  # A step of either search is at least cubic in the number of weights.


def check_options(
    model: Any, n_rows: int, covariances: tuple[str | None, ...] = COVARIANCES
) -> None:
    """Refuse a value that the search cannot work with."""
    for name, choices in (("deletion", ("cost", "literal")), ("covariance", covariances)):
        if (value := getattr(model, name)) not in choices:
            raise ValueError(f"{name} must be one of {choices}, not {value!r}.")
    check_scalar(model.max_weights, "max_weights", Integral, min_val=1, max_val=MAX_WEIGHTS)
    check_scalar(model.max_condition, "max_condition", Real, min_val=1)
    check_scalar(model.max_cycles, "max_cycles", Integral, min_val=0)
    check_scalar(model.complexity, "complexity", Real, min_val=0)
    check_scalar(model.tol, "tol", Real, min_val=0)
    if model.covariance not in ("hessian", None):
        check_scalar(model.n_subsamples, "n_subsamples", Integral, min_val=2, max_val=n_rows)
