"""Members that belong to no library: a column, a function, or any object with `predict`."""

from copy import deepcopy
from inspect import signature
from typing import Any

from combiner import Column, Member
from combiner.typing import Array, Table


class ColumnAdapter:
    def accepts(self, model: Any) -> bool:
        return isinstance(model, Column)

    def wrap(self, model: Column) -> Member:
        member = Member(model)
        member.column = model.key
        return member


class FunctionMember(Member):
    def predict(self, X: Table) -> Any:
        return self.model(X)


class FunctionAdapter:
    def accepts(self, model: Any) -> bool:
        return callable(model)

    def wrap(self, model: Any) -> Member:
        return FunctionMember(model)


class TrainableMember(Member):
    """Any object with `fit(X, y)` and `predict(X)`. Each fit works on a deep copy."""

    trainable = True

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.takes_sample_weight = "sample_weight" in signature(model.fit).parameters

    def fit_model(self, X: Table, y: Array, sample_weight: Array | None) -> Any:
        model = deepcopy(self.model)
        model.fit(X, y, **({} if sample_weight is None else {"sample_weight": sample_weight}))
        return model


class ObjectAdapter:
    def accepts(self, model: Any) -> bool:
        return hasattr(model, "predict")

    def wrap(self, model: Any) -> Member:
        return TrainableMember(model) if hasattr(model, "fit") else Member(model)
