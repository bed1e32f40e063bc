"""Adapters: each wraps one kind of object as a member. The first to accept an object gets it."""

from collections.abc import Iterator

from combiner import Plugin, hookimpl

_ADAPTERS = [
    ("column", "plain:ColumnAdapter", "Predictions that stand in a column of X"),
    ("lightgbm", "native_boosters:LightGBMAdapter", "LightGBM boosters and their files"),
    ("xgboost", "native_boosters:XGBoostAdapter", "XGBoost boosters and their files"),
    ("catboost", "native_boosters:CatBoostAdapter", "CatBoost models and their files"),
    (
        "booster_estimator",
        "booster_estimators:BoosterEstimatorAdapter",
        "The scikit-learn classes of LightGBM, XGBoost and CatBoost",
    ),
    ("statsmodels", "stats_models:StatsmodelsAdapter", "Fitted statsmodels results"),
    ("onnx", "onnx:OnnxAdapter", "ONNX models and their files, through onnxruntime"),
    ("sklearn", "scikit_learn:SklearnAdapter", "scikit-learn estimators and pipelines"),
    ("object", "plain:ObjectAdapter", "Any object with predict, and perhaps fit"),
    ("function", "plain:FunctionAdapter", "A function from rows to predictions"),
]


@hookimpl
def combiner_model_adapters() -> Iterator[Plugin]:
    for name, factory, summary in _ADAPTERS:
        yield Plugin(name, summary, f"{__name__}.{factory}")
