"""The covariance of the weights, estimated from their spread over subsamples."""

from collections.abc import Callable

import numpy as np

from combiner.typing import Array


def subsample_covariance(
    normal_equations: Callable[[slice], tuple[Array, Array]],
    weights: Array,
    penalties: Array,
    n_subsamples: int,
    jackknife: bool,
) -> Array:
    """Refit on each of b interleaved subsamples or, as a jackknife, without each.

    A refit is one Gauss-Newton step from the full fit, which is exact for a linear model, and
    bears the share of the prior that it has of the rows.

    Parameters
    ----------
    normal_equations : callable
        Gives J'J and J'r at `weights` on a slice of the rows.
    weights, penalties : ndarray of shape (n_weights,)
        The full fit, and alpha / beta for each weight.
    n_subsamples : int
    jackknife : bool
    """
    share = 1 - 1 / n_subsamples if jackknife else 1 / n_subsamples
    whole_gram, whole_moment = normal_equations(slice(None))
    shifts = np.empty((n_subsamples, len(weights)))
    for group in range(n_subsamples):
        gram, moment = normal_equations(slice(group, None, n_subsamples))
        if jackknife:
            gram, moment = whole_gram - gram, whole_moment - moment
        prior = share * penalties
        shifts[group] = np.linalg.solve(gram + np.diag(prior), moment - prior * weights)
    shifts -= shifts.mean(axis=0)
    # The plain spread describes a fit on one subsample; these factors make it the full fit's.
    return shifts.T @ shifts * (share if jackknife else share / (n_subsamples - 1))
