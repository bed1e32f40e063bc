"""The members that `Combiner()` uses: models that err differently, chosen by the table's shape."""

from functools import partial
from typing import Any

import numpy as np
from scipy.stats import skew
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from combiner.encoding import many_levelled
from combiner.losses import Loss
from combiner.registry import make_model
from combiner.typing import Array, Table

# At each size, members that need more rows come in, and those whose cost grows fastest go out.
SHORT, SMALL, MEDIUM, LARGE = 1_000, 5_000, 20_000, 200_000
SKEWED = 0.7
MAX_TERMS = 200_000
# These get a category of many levels as its mean target.
BY_TARGET = {"network", "deep_boosting", "log_boosting", "boosting"}


def default_pool(
    X: Table, y: Array, fewest_rows: int, loss: Loss = Loss()
) -> list[tuple[str, Any]]:
    """Return named members. `fewest_rows` is the size of the smallest training fold."""
    rows = len(y)
    # A network's last fit is a new draw, which may be worse than those that the folds vouch for.
    # The folds' mean is safer, though on a short table an RBF network cannot spare their rows.
    averaged = {"network", "rbf", "log_rbf"} if rows >= SHORT else {"network"}
    rbf = partial(make_model, "rbf", covariance=rows < SHORT)
    pool = {
        "ridge": make_model("ridge"),
        "forest": make_model("extra_trees")
        if rows <= SMALL
        else make_model(
            "forest",
            n_estimators=60,
            max_features=0.5,
            min_samples_leaf=3,
            **({"bootstrap": True, "max_samples": MEDIUM / rows} if rows > MEDIUM else {}),
        ),
        "rbf": rbf(),
    }
    if rows <= SMALL:
        pool["knn"] = make_model("knn", n_neighbors=min(7, fewest_rows))
    if rows <= MEDIUM:
        pool["kernel_ridge"] = make_model("kernel_ridge")
        pool["smooth_boosting"] = make_model("random_boosting", learning_rate=0.05, max_trees=1200)
        pool["shallow_boosting"] = make_model("random_boosting", cuts=12, max_depth=5)
    if rows > MEDIUM:
        pool["boosting"] = make_model(
            "boosting", max_iter=600, max_leaf_nodes=127, min_samples_leaf=20, early_stopping=True
        )
    elif rows > SMALL:
        pool["boosting"] = make_model(
            "boosting", max_iter=300, learning_rate=0.06, max_features=0.7
        )
    if rows <= LARGE:
        pool["deep_boosting"] = make_model("random_boosting", cuts=12)
        pool["network"] = make_model("add_del_network", n_networks=2, covariance=None)
        has_log = y.min() >= 0 and np.ptp(y) > 1e-6 * y.max()
        if has_log and (loss.abilities.is_relative or skew(y) > SKEWED):
            pool["log_boosting"] = make_model("log_target")
            pool["log_rbf"] = make_model("log_target", estimator=rbf())
    if not loss.is_squared:
        pool["loss_boosting"] = make_model("random_boosting", cuts=12, loss=loss)
    by_target = BY_TARGET & pool.keys() if many_levelled(X) else set()
    for name in by_target:
        pool[name] = make_model("target_encoded", estimator=pool[name])
    for name in averaged & pool.keys():
        pool[name] = make_model("fold_mean", estimator=pool[name])
    # These could also read a table of numbers, but checking one costs more than predicting it.
    for name in {"rbf", "network"} & pool.keys() - by_target:
        pool[name].takes_encoding = True
    return list(pool.items())


def sparse_members(X: Any) -> list[tuple[str, Any]]:
    """Return the members that see all of a sparse matrix or of texts, and not only their view."""
    first = partial(TfidfVectorizer, max_features=MAX_TERMS) if X.ndim == 1 else MaxAbsScaler
    ridges = {"sparse_ridge": (first(), 0.3), "smooth_sparse_ridge": (first(), 5.0)}
    if X.ndim == 1:
        ridges["phrase_ridge"] = first(ngram_range=(1, 2)), 0.3
    return [
        (name, make_pipeline(step, Ridge(alpha, solver="lsqr")))
        for name, (step, alpha) in ridges.items()
    ]
