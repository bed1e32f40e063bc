"""Combine regression models per object, by their local reliability."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from combiner.engine.estimator import Combiner
    from combiner.engine.surprises.notes import SurpriseWarning
    from combiner.evidence import Reference
    from combiner.hookspecs import Plugin, hookimpl
    from combiner.io.model_file import load, save
    from combiner.members import Column, Member
    from combiner.registry import make_model, register
    from combiner.rows import Rows
    from combiner.simulation.comparison import compare

__all__ = [
    "Column",
    "Combiner",
    "Member",
    "Plugin",
    "Reference",
    "Rows",
    "SurpriseWarning",
    "compare",
    "hookimpl",
    "load",
    "make_model",
    "register",
    "save",
]

# Names are imported on first use, so that the command line starts without scikit-learn.
_HOMES = {
    "Column": "members",
    "Combiner": "engine.estimator",
    "Member": "members",
    "Plugin": "hookspecs",
    "Reference": "evidence",
    "Rows": "rows",
    "SurpriseWarning": "engine.surprises.notes",
    "compare": "simulation.comparison",
    "hookimpl": "hookspecs",
    "load": "io.model_file",
    "make_model": "registry",
    "register": "registry",
    "save": "io.model_file",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"combiner.{_HOMES[name]}"), name)
    if name in ("conformal", "losses", "report", "simulation", "testing"):
        return import_module(f"combiner.{name}")
    raise AttributeError(f"module 'combiner' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
