"""Models that users can put in a pool by name."""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from combiner import Plugin, hookimpl

_MODELS = [
    ("ridge", "standard:ridge", "Ridge regression"),
    ("knn", "standard:knn", "Distance-weighted nearest neighbours"),
    ("svr", "standard:svr", "Support vector regression with a Gaussian kernel"),
    ("gp", "standard:gp", "Gaussian process"),
    ("tree", "standard:tree", "One regression tree"),
    ("forest", "standard:forest", "Extremely randomised trees"),
    ("extra_trees", "extra_trees:ExtraTrees", "The same, quicker and smaller, for short tables"),
    ("boosting", "standard:boosting", "Gradient-boosted trees"),
    ("random_boosting", "random_boosting:RandomBoosting", "Boosted extremely randomised trees"),
    ("mlp", "standard:mlp", "Multilayer perceptron"),
    ("log_target", "wrappers:LogTarget.make", "Any model, fitted to the logarithm of the target"),
    ("target_encoded", "wrappers:TargetEncoded.make", "Any model, with categories as mean targets"),
    ("fold_mean", "wrappers:FoldMean.make", "Any model, as the mean of its fits on the folds"),
    ("rbf", "rbf:RBFRegressor", "Radial basis function network that chooses its own size"),
    ("kernel_ridge", "kernel_ridge:LearnedKernelRidge", "Kernel ridge that learns its distance"),
    ("clustered", "clustered:ClusteredRegressor", "One model for each group of discrete values"),
    ("add_del_linear", "add_del.linear:AddDelLinear", "Small, stable linear model by Add-Del"),
    ("add_del_network", "add_del.network:AddDelNetwork", "Small, stable network by Add-Del"),
    ("game", "game:GameRegressor", "Layered network grown from unlike units"),
]
# Each has the name of the library that it needs.
_BOOSTERS = [
    ("lightgbm", "boosters:LightGBMModel", "Gradient-boosted trees by LightGBM"),
    ("xgboost", "boosters:XGBoostModel", "Gradient-boosted trees by XGBoost"),
    ("catboost", "boosters:CatBoostModel", "Gradient-boosted trees by CatBoost"),
]


@hookimpl
def combiner_models() -> Iterator[Plugin]:
    installed = [booster for booster in _BOOSTERS if find_spec(booster[0])]
    for name, factory, summary in _MODELS + installed:
        yield Plugin(name, summary, f"{__name__}.{factory}")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that listing the plugins stays quick.
    if name == "belsley":
        return import_module(f"{__name__}.add_del.belsley").belsley
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
