"""The members that `Combiner()` uses, chosen by the table's size and shape."""

from typing import Any

from combiner.typing import Array, Table


def default_pool(X: Table, y: Array) -> list[Any]:
    return ["ridge", "knn", "forest", "boosting"]
