"""A file whose arrays would send compiled code out of bounds is refused."""

from copy import copy

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
    StackingRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import combiner
from combiner.io.stored import archive, manifest
from combiner.io.stored.graph import Flattener

X = np.random.default_rng(0).normal(size=(60, 3))
X[:, 2] = np.arange(60) % 3
Y = X[:, 0] + 3 * (X[:, 2] == 1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.combiner"


def write_unchecked(model, path):
    flat = Flattener((model, None, {}), lambda part: part)
    described = manifest.describe(model, flat.records, None) | {"metadata": {}}
    archive.write(path, described, flat.records, flat.arrays)


def set_node(tree, field, value):
    state = tree.__getstate__()
    state["nodes"] = state["nodes"].copy()
    state["nodes"][field][0] = value
    tree.__setstate__(state)


def call_instead(search, method):
    search.scorer_ = copy(search.scorer_)
    search.scorer_._response_method = method


def first_nodes(model):
    return model._predictors[0][0].nodes


HISTOGRAM = HistGradientBoostingRegressor(max_iter=1, categorical_features=[2], min_samples_leaf=2)


@pytest.mark.parametrize(
    ("model", "damage"),
    [
        (DecisionTreeRegressor(), lambda m: set_node(m.tree_, "left_child", 10**6)),
        (DecisionTreeRegressor(), lambda m: set_node(m.tree_, "right_child", 0)),
        (DecisionTreeRegressor(), lambda m: set_node(m.tree_, "feature", -2)),
        (RandomForestRegressor(2), lambda m: set_node(m[1].tree_, "feature", 3)),
        (GradientBoostingRegressor(n_estimators=2), lambda m: setattr(m, "n_features_in_", 1)),
        (HISTOGRAM, lambda m: first_nodes(m)["left"].fill(999)),
        (HISTOGRAM, lambda m: first_nodes(m)["feature_idx"].fill(3)),
        (HISTOGRAM, lambda m: first_nodes(m)["bitset_idx"].fill(99)),
        (HISTOGRAM, lambda m: m._bin_mapper.bin_thresholds_[0].fill(999)),
        (SVR(), lambda m: setattr(m, "_dual_coef_", m._dual_coef_[:, :1])),
        (SVR(), lambda m: setattr(m, "support_vectors_", m.support_vectors_[:, :1])),
        (SVR(), lambda m: m.support_.fill(60)),
        (KNeighborsRegressor(), lambda m: setattr(m, "_fit_X", X[:, :1])),
        (KMeans(2), lambda m: setattr(m, "cluster_centers_", X[:2, :1])),
        (StackingRegressor([("ridge", Ridge())]), lambda m: setattr(m, "stack_method_", ["fit"])),
        (ExtraTreesRegressor(2), lambda m: setattr(m, "n_features_in_", 1)),
        (GridSearchCV(Ridge(), {}, scoring="r2"), lambda m: call_instead(m, "fit")),
        (Ridge(), lambda m: setattr(m, "predict", np.exp)),
    ],
)
def test_indices_that_compiled_code_would_trust(model, damage, path):
    write_unchecked(model.fit(X, Y), path)
    combiner.load(path)
    damage(model)
    write_unchecked(model, path)
    with pytest.raises(ValueError, match="it is damaged"):
        combiner.load(path)


def test_sparse_indices_and_vectorizers_that_read_files(path):
    matrix = sparse.csr_array(np.eye(3))
    matrix.indices[0] = 99
    for value, reason in ((matrix, "ind"), (CountVectorizer(input="filename"), "reads files")):
        write_unchecked(value, path)
        with pytest.raises(ValueError, match=f"Cannot open .*: .*{reason}"):
            combiner.load(path)
