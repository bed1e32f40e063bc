"""What a model file may name without the user's leave. Built-in parts go by kind, not by name.

Two things are kept apart. A trusted class may have an instance filled with the file's data; its
constructor is never called. A trusted callable may be called with the file's data, so they are few.
"""

import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.feature_selection import f_regression, mutual_info_regression, r_regression
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import KFold
from sklearn.utils import check_array
from sklearn.utils.metadata_routing import MetadataRequest

from combiner.io.stored.graph import NAMING_KINDS, Record, name_of
from combiner.registry import FILE_MODULE_PREFIX


def _within(package: str, names: str) -> tuple[str, ...]:
    return tuple(f"{package}.{name}." for name in names.split())


# These only compute, and `checks` covers the compiled code that they predict with.
LIBRARY_MODULES = _within(
    "sklearn",
    "_loss.link _loss.loss compose cross_decomposition decomposition dummy ensemble "
    "feature_extraction.text feature_selection frozen gaussian_process impute isotonic "
    "kernel_approximation kernel_ridge linear_model model_selection multioutput neighbors "
    "neural_network pipeline preprocessing svm tree mixture covariance",
) + tuple(f"{neighbour.__module__}." for neighbour in (KMeans, make_scorer))
LIBRARY_CLASSES = {
    "catboost.core:CatBoost",
    "catboost.core:CatBoostRegressor",
    "lightgbm.basic:Booster",
    "lightgbm.sklearn:LGBMRegressor",
    "xgboost.core:Booster",
    "xgboost.sklearn:XGBRegressor",
    "xgboost.sklearn:XGBRFRegressor",
    *map(name_of, (sparse.csr_array, sparse.csr_matrix, sparse.dia_array, sparse.dia_matrix)),
    name_of(MetadataRequest),
    name_of(type(MetadataRequest(owner="").fit)),
}
CALLABLES = {
    *(f"builtins:{name}" for name in ("bool", "dict", "float", "int", "list", "object", "str")),
    *(f"numpy:{name}" for name in ("max", "mean", "median", "min")),
    "collections:OrderedDict",
    *map(name_of, (check_array, f_regression, mutual_info_regression, r_regression)),
    name_of(KFold),  # RepeatedKFold holds the class.
}


def names_in(records: list[Record]) -> set[tuple[str, bool]]:
    """Return each name that the records use, and whether it could be called."""
    return {(record[1], record[0] == "name") for record in records if record[0] in NAMING_KINDS}


def package_of(name: str) -> str:
    return name.partition(":")[0].partition(".")[0]


def missing_packages(records: list[Record]) -> list[str]:
    """Return the packages that the records need and that are not here. None is imported."""
    packages = {package_of(name) for name, _ in names_in(records)}
    return sorted(p for p in packages if p not in sys.modules and find_spec(p) is None)


def as_imported(records: list[Record], trusted: Iterable[Any]) -> list[Record]:
    """Point names from a `--plugin` file to its plain module, where the user trusts them there."""
    allowed = _allowed(trusted)

    def renamed(name: str) -> str:
        plain = name.removeprefix(FILE_MODULE_PREFIX)
        return plain if _dotted(plain) in allowed else name

    return [[r[0], renamed(r[1]), *r[2:]] if r[0] in NAMING_KINDS else r for r in records]


def _allowed(trusted: Iterable[Any]) -> set[str]:
    return {_dotted(item if isinstance(item, str) else name_of(item)) for item in trusted}


def audit(records: list[Record], trusted: Iterable[Any]) -> list[str]:
    """Return the dotted names that neither we nor the user trust. None of them is imported."""
    allowed = _allowed(trusted)
    return sorted(
        {
            _dotted(name)
            for name, called in names_in(records)
            if _dotted(name) not in allowed
            and not (_is_harmless_callable(name) if called else _is_harmless_class(name))
        }
    )


def _dotted(name: str) -> str:
    return name.replace(":", ".")


def _is_harmless_class(name: str) -> bool:
    if name in LIBRARY_CLASSES:
        return True
    module = name.partition(":")[0] + "."
    if not module.startswith(LIBRARY_MODULES):
        return False
    if ".tests." in module or ".__" in module:
        return False
    # A module also holds whatever it imports, so the class must have been defined there.
    found = resolve_name(name)
    return isinstance(found, type) and f"{found.__module__}:{found.__qualname__}" == name


def _is_harmless_callable(name: str) -> bool:
    module, _, attribute = name.partition(":")
    if name in CALLABLES:
        return True
    if module == r2_score.__module__:
        return attribute.isidentifier() and attribute.endswith(("_error", "_score", "_deviance"))
    if module not in ("numpy", "scipy.special") or not attribute.isidentifier():
        return False
    found = resolve_name(name)
    return isinstance(found, np.ufunc) or (
        isinstance(found, type) and issubclass(found, np.generic)
    )
