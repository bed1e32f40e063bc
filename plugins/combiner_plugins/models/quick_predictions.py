"""What scikit-learn's fitted models predict, without the checks and calls that a row waits for."""

from typing import Any

import numpy as np

from combiner.kernels.trees import Tree, Trees
from combiner.typing import Array
from combiner_plugins.batches import blocks
from combiner_plugins.models.rbf import CACHED_ROWS, gaussians


def boosted_trees(model: Any) -> Trees | None:
    """Return a histogram booster's trees for one call to walk, unless it has categories."""
    if model.is_categorical_ is not None:
        return None
    trees, values = [], []
    for (predictor,) in model._predictors:
        nodes = predictor.nodes
        splits = np.flatnonzero(nodes["is_leaf"] == 0)
        # Siblings must stand side by side, so each split's pair of children takes the next places.
        order = np.append(0, np.column_stack([nodes["left"], nodes["right"]])[splits]).astype(int)
        child = np.argsort(order)
        child[splits] = 1 + 2 * np.arange(len(splits))
        nodes = nodes[order]
        threshold = np.where(nodes["is_leaf"], np.inf, nodes["num_threshold"])
        feature, depth = nodes["feature_idx"].astype(np.uint32), int(nodes["depth"].max())
        trees.append(Tree(feature, threshold, child[order].astype(np.uint32), depth))
        values.append(nodes["value"][:, None])
    return Trees(trees, values, model.n_features_in_, precision=np.float64)


def support_vector_sums(model: Any, X: Array) -> Array:
    """Return what a support vector regression with a Gaussian kernel predicts."""
    scale = np.sqrt(2 * model._gamma)
    centres = scale * model.support_vectors_
    sums = [
        gaussians(scale * X[rows], centres) @ model.dual_coef_[0]
        for rows in blocks(len(X), CACHED_ROWS)
    ]
    return np.asarray(np.concatenate(sums) + model.intercept_[0])
