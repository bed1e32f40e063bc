"""Fitted LightGBM, XGBoost and CatBoost boosters, and their files, as members used as they are."""

import json
import re
from pathlib import Path
from typing import Any, ClassVar

from combiner import Member
from combiner.typing import Array, Table
from combiner_plugins.adapters.booster_inputs import (
    catboost_inputs,
    lightgbm_inputs,
    xgboost_inputs,
)
from combiner_plugins.adapters.libraries import comes_from, first_bytes, require
from combiner_plugins.adapters.seen_rows import has_seen


class NativeMember(Member):
    """The class-level defaults of subclasses serve model files that lack those attributes."""

    def inputs(self, X: Table) -> Any:
        """Return the rows as the booster takes them."""
        raise NotImplementedError

    def predict(self, X: Table) -> Any:
        return self.model.predict(self.inputs(X))

    def has_seen(self, X: Table, y: Array) -> bool:
        """Return True if the booster was surely trained on these rows."""
        return has_seen(self.model, self.inputs(X), y)


class LightGBMMember(NativeMember):
    def inputs(self, X: Table) -> Any:
        return lightgbm_inputs(self.model, X)


class XGBoostMember(NativeMember):
    rounds = 0  # all of them
    is_linear = False

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.is_linear = _xgboost_settings(model)["gradient_booster"]["name"] == "gblinear"
        # As XGBRegressor does. A booster keeps the rounds after its best, and would use them.
        self.rounds = int(model.attr("best_iteration") or -1) + 1

    def inputs(self, X: Table) -> Any:
        return xgboost_inputs(self.model, X)

    def predict(self, X: Table) -> Any:
        if self.is_linear:
            if X.shape[1] < self.model.num_features():  # XGBoost would take the rest for gaps.
                raise ValueError(
                    f"it takes {self.model.num_features()} columns, and X has {X.shape[1]}."
                )
            rows = require("xgboost").DMatrix(self.inputs(X))
            return self.model.predict(rows, validate_features=False)
        return self.model.inplace_predict(self.inputs(X), iteration_range=(0, self.rounds))


class CatBoostMember(NativeMember):
    prediction_type = "RawFormulaVal"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if _catboost_loss(model).startswith(("Poisson", "Tweedie")):  # As CatBoostRegressor does.
            self.prediction_type = "Exponent"

    def inputs(self, X: Table) -> Any:
        return catboost_inputs(self.model, X)

    def predict(self, X: Table) -> Any:
        return self.model.predict(self.inputs(X), prediction_type=self.prediction_type)


def _xgboost_settings(booster: Any) -> Any:
    return json.loads(booster.save_config())["learner"]


def _catboost_loss(booster: Any) -> str:
    return str(booster.get_all_params().get("loss_function", ""))


class _NativeAdapter:
    library: ClassVar[str]
    member: ClassVar[type[Member]]
    # Patterns for the objectives whose output is no estimate of a number.
    classifying: ClassVar[str]
    ranking: ClassVar[str]

    def accepts(self, model: Any) -> bool:
        return comes_from(model, self.library, "Booster")

    def wrap(self, model: Any) -> Member:
        if reason := self.refusal(model):
            raise TypeError(f"This {self.library} model {reason}")
        return self.member(model)

    def refusal(self, model: Any) -> str | None:
        objective = self.objective(model)
        for kind, pattern in (("classifier", self.classifying), ("ranker", self.ranking)):
            if re.match(pattern, objective):
                return f"is a {kind} ({objective}). Members must be regressors."
        return None

    def objective(self, model: Any) -> str:
        raise NotImplementedError

    def open(self, path: Path) -> Any:
        if not self.recognises(first_bytes(path)):
            return None
        library = require(self.library)
        try:
            model = self.read(library, path)
        except Exception as error:  # Each library has its own class, with a trace in the text.
            reason = str(error).strip().partition("\n")[0]
            raise ValueError(f"{self.library} cannot read {path}: {reason}") from error
        if refusal := self.refusal(model):
            raise ValueError(f"The model in {path} {refusal}")
        return model

    def recognises(self, start: bytes) -> bool:
        raise NotImplementedError

    def read(self, library: Any, path: Path) -> Any:
        raise NotImplementedError


class LightGBMAdapter(_NativeAdapter):
    library, member = "lightgbm", LightGBMMember
    classifying, ranking = "binary|multiclass", "lambdarank|rank_xendcg"

    def objective(self, model: Any) -> str:
        # The text has the objective's main name, whichever alias the user gave.
        found = re.search(r"^objective=(\w+)", model.model_to_string(num_iteration=1), re.M)
        return found[1] if found else ""

    def recognises(self, start: bytes) -> bool:
        return start.split()[:1] == [b"tree"] and b"version=" in start

    def read(self, library: Any, path: Path) -> Any:
        # LightGBM ends the whole process when it meets half a tree.
        if b"\nend of parameters" not in path.read_bytes():
            raise ValueError("the file is cut off.")
        return library.Booster(model_file=path)


class XGBoostAdapter(_NativeAdapter):
    library, member = "xgboost", XGBoostMember
    classifying, ranking = "binary:|multi:|XGBClassifier", "rank:"

    def objective(self, model: Any) -> str:
        if "classifier" in (model.attr("scikit_learn") or ""):  # Its objective may be a function.
            return "XGBClassifier"
        return str(_xgboost_settings(model)["objective"]["name"])

    def recognises(self, start: bytes) -> bool:
        return start.startswith(b"{") and b"learner" in start

    def read(self, library: Any, path: Path) -> Any:
        # From a path, XGBoost would take the extension for the format.
        return library.Booster(model_file=bytearray(path.read_bytes()))


class CatBoostAdapter(_NativeAdapter):
    library, member = "catboost", CatBoostMember
    classifying = "Logloss|CrossEntropy|Focal|MultiClass|MultiLogloss|MultiCrossEntropy"
    ranking = "YetiRank|PairLogit|Query|LambdaMart|Stochastic|GroupQuantile"

    def objective(self, model: Any) -> str:
        return _catboost_loss(model)

    def accepts(self, model: Any) -> bool:
        # Its subclasses are scikit-learn estimators, and can be refitted.
        is_base = comes_from(model, "catboost") and type(model).__name__ == "CatBoost"
        return is_base and bool(model.is_fitted())

    def recognises(self, start: bytes) -> bool:
        is_json = start.startswith(b"{") and (b"features_info" in start or b"ctr_data" in start)
        return is_json or start.startswith(b"CBM1")

    def read(self, library: Any, path: Path) -> Any:
        kind = "cbm" if first_bytes(path).startswith(b"CBM1") else "json"
        return library.CatBoost().load_model(str(path), format=kind)
