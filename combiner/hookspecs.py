"""The five hooks through which every plugin arrives, the built-in ones too."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("combiner")
hookimpl = pluggy.HookimplMarker("combiner")


@dataclass(frozen=True)
class Plugin:
    """A model, adapter, reliability estimator, rule or loss, as a hook offers it by name.

    Parameters
    ----------
    name : str
        The name that users give, as in `Combiner(["ridge"])`.
    summary : str
        One line that describes it in the output of `combiner plugins`.
    factory : callable or str
        A class or function that builds it from keyword parameters. A "module:attribute" string is
        imported on first use.
    """

    name: str
    summary: str
    factory: Callable[..., Any] | str

    def build(self, **params: Any) -> Any:
        """Call the factory with these parameters, and return what it builds."""
        factory = resolve_name(self.factory) if isinstance(self.factory, str) else self.factory
        return factory(**params)


@hookspec
def combiner_models() -> Iterable[Plugin]:
    """Yield regression models that users can put in a pool by name."""
    return ()


@hookspec
def combiner_model_adapters() -> Iterable[Plugin]:
    """Yield adapters, which wrap a library's objects as members. See `protocols.Adapter`."""
    return ()


@hookspec
def combiner_reliability_estimators() -> Iterable[Plugin]:
    """Yield reliability estimators. See `protocols.ReliabilityEstimator`."""
    return ()


@hookspec
def combiner_rules() -> Iterable[Plugin]:
    """Yield rules, which turn evidence into weights. See `protocols.Rule`."""
    return ()


@hookspec
def combiner_losses() -> Iterable[Plugin]:
    """Yield losses, which say what a prediction costs. See `protocols.LossFunction`."""
    return ()
