"""Adapters: each wraps one kind of object as a member. The first to accept an object gets it."""

from collections.abc import Iterator

from combiner import Plugin, hookimpl

_ADAPTERS = [
    ("column", "plain:ColumnAdapter", "Predictions that stand in a column of X"),
    ("sklearn", "scikit_learn:SklearnAdapter", "scikit-learn estimators and pipelines"),
    ("object", "plain:ObjectAdapter", "Any object with predict, and perhaps fit"),
    ("function", "plain:FunctionAdapter", "A function from rows to predictions"),
]


@hookimpl
def combiner_model_adapters() -> Iterator[Plugin]:
    for name, factory, summary in _ADAPTERS:
        yield Plugin(name, summary, f"{__name__}.{factory}")
