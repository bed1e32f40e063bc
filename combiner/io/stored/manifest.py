"""What a model file says of itself in plain JSON."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from typing import Any

import pandas as pd

from combiner.abilities import ModelAbilities
from combiner.engine.estimator import Combiner
from combiner.io.stored.graph import Record
from combiner.io.stored.trust import names_in, package_of
from combiner.registry import FILE_MODULE_PREFIX

FORMAT = 2

_CORE = {
    "combiner": "combiner",
    "combiner_plugins": "combiner",
    "numpy": "numpy",
    "pandas": "pandas",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
}


def describe(model: Any, records: list[Record], rows: Any) -> dict[str, Any]:
    """Return the format, the column types, and the plugins and libraries that the model uses."""
    packages = {package_of(name) for name, _ in names_in(records)}
    # A part may also import a library only when it predicts.
    packages |= {ModelAbilities.of(part).uses_library or "" for _, _, part in plugins_in(model)}
    others = packages - set(_CORE) - {"", "builtins", "collections"}
    installed = packages_distributions() if others else {}  # It reads every installed package.
    providers = {package: installed[package][0] for package in others if package in installed}
    types: Any = {} if rows is None else pd.DataFrame(rows).dtypes
    return {
        "format": FORMAT,
        "columns": {str(label): str(dtype) for label, dtype in types.items()},
        "plugins": [
            {"kind": kind, "name": name, "type": f"{type(part).__module__}.{type(part).__name__}"}
            for kind, name, part in plugins_in(model)
        ],
        "providers": providers,
        "versions": {name: version(name) for name in sorted({*(_CORE | providers).values()})},
    }


def plugins_in(model: Any) -> Iterator[tuple[str, str, Any]]:
    """Yield the kind, name and object of each plugin or member in a Combiner."""
    if isinstance(model, Combiner):
        for name, member in model.named_estimators_.items():
            yield "member", name, member
        for name, scorer in model.chain_.stages_["scores"].scorers_.items():
            yield "reliability estimator", name, scorer.estimator
        if weighting := model.chain_.stages_.get("weights"):
            rule = weighting.rule_
            yield "rule", model.rule if isinstance(model.rule, str) else type(rule).__name__, rule


def check_format(manifest: dict[str, Any]) -> None:
    if manifest["format"] not in range(1, FORMAT + 1):
        raise ValueError(f"it has format {manifest['format']}, and this release writes {FORMAT}.")


def other_versions(manifest: dict[str, Any]) -> list[str]:
    """Return a requirement for each library that is not installed as it was at saving."""
    requirements = []
    for name, saved in manifest["versions"].items():
        if name == "skops":  # It wrote format 1's arrays, and is not needed to read them.
            continue
        with suppress(PackageNotFoundError):
            if version(name) == saved:
                continue
        requirements.append(f"{name}=={saved}")
    return requirements


def how_to_get(package: str, manifest: dict[str, Any]) -> str:
    """Say how to provide a package that is missing here."""
    if provider := manifest["providers"].get(package):
        return f"install {provider}=={manifest['versions'][provider]}"
    if package.startswith(FILE_MODULE_PREFIX):
        return f"pass --plugin {package.removeprefix(FILE_MODULE_PREFIX)}.py"
    return f"make the module {package} importable"
