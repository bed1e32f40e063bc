"""Finds plugins on first use, keeps broken ones from harming the rest, and resolves names."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import cloudpickle
import pluggy

from combiner import hookspecs
from combiner.abilities import AdapterAbilities
from combiner.hookspecs import Plugin

Kind = Literal["model", "adapter", "reliability", "rule", "loss"]

FILE_MODULE_PREFIX = "combiner_file_"  # keeps a plugin file from hiding a module of its name

HOOKS: dict[Kind, str] = {
    "model": "combiner_models",
    "adapter": "combiner_model_adapters",
    "reliability": "combiner_reliability_estimators",
    "rule": "combiner_rules",
    "loss": "combiner_losses",
}


@dataclass(frozen=True)
class Entry:
    """A plugin, and the package, module or file that provides it."""

    kind: Kind
    plugin: Plugin
    provider: str


class Registry:
    """The plugins of one process.

    Attributes
    ----------
    entries : list of Entry
        Everything that loaded, oldest first.
    failures : dict
        Why each broken provider did not load.
    """

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.failures: dict[str, str] = {}
        self._manager = pluggy.PluginManager("combiner")
        self._manager.add_hookspecs(hookspecs)

    def add(self, provider: str, load: Callable[[], object]) -> None:
        """Take all of a provider's plugins, or none of them and warn."""
        source = None
        try:
            source = load()
            if self._manager.is_registered(source):
                return
            self._manager.register(source, name=f"{provider} at {id(source)}")
            self._manager.check_pending()
            self.entries += self._collect(source, provider)
        except (Exception, SystemExit) as error:
            if source is not None and self._manager.is_registered(source):
                self._manager.unregister(source)
            self.failures[provider] = f"{type(error).__name__}: {error}"
            warnings.warn(
                f"The plugin {provider} did not load: {self.failures[provider]}", stacklevel=3
            )

    def _collect(self, source: object, provider: str) -> list[Entry]:
        entries = [
            Entry(kind, plugin, provider)
            for kind, hook in HOOKS.items()
            for implementation in getattr(self._manager.hook, hook).get_hookimpls()
            if implementation.plugin is source
            for plugin in implementation.function() or ()
        ]
        if not self._manager.get_hookcallers(source):
            raise TypeError("it has no function marked with @combiner.hookimpl")
        for entry in entries:
            if not isinstance(entry.plugin, Plugin):
                raise TypeError(f"{HOOKS[entry.kind]} must yield combiner.Plugin records")
        return entries

    def names(self, kind: Kind) -> list[str]:
        return list(dict.fromkeys(e.plugin.name for e in self.entries if e.kind == kind))

    def build(self, kind: Kind, name: str, /, **params: Any) -> Any:
        """Build the plugin of this kind and name."""
        found = [e for e in self.entries if e.kind == kind and e.plugin.name == name]
        if not found:
            broken = f" These did not load: {', '.join(self.failures)}." if self.failures else ""
            choices = ", ".join(sorted(self.names(kind)))
            raise ValueError(f"No {kind} plugin is named {name!r}. Choose from: {choices}.{broken}")
        if len(found) > 1:
            providers = " and ".join(entry.provider for entry in found)
            raise ValueError(
                f"The {kind} name {name!r} is claimed by {providers}. "
                "Pass an instance instead, or remove one of them."
            )
        return found[0].plugin.build(**params)

    def adapters(self) -> list[Any]:
        """Build the adapters. The latest provider is asked first, so the built-in ones are last."""
        entries = [entry for entry in self.entries if entry.kind == "adapter"]
        providers = [entry.provider for entry in entries]
        adapters = []
        for entry in sorted(entries, key=lambda entry: -providers.index(entry.provider)):
            try:
                adapters.append(entry.plugin.build())
            except Exception as error:
                self.entries.remove(entry)
                self.failures[entry.provider] = f"adapter {entry.plugin.name}: {error}"
                warnings.warn(
                    f"The adapter {entry.plugin.name!r} of {entry.provider} did not load: {error}",
                    stacklevel=2,
                )
        return adapters


@cache
def plugins() -> Registry:
    """Return this process's registry, which starts with every installed plugin."""
    registry = Registry()
    installed = [(p.dist.name if p.dist else p.name, p) for p in entry_points(group="combiner")]
    for provider, point in sorted(installed, key=lambda pair: (pair[0] != "combiner", pair[0])):
        registry.add(provider, point.load)
    return registry


def register(source: object) -> None:
    """Add plugins to this process, so that they can be used by name.

    Installed packages need no such call, since they are found through the entry point `combiner`.
    If the source is broken, none of its plugins is added, and a warning says why.

    Parameters
    ----------
    source : module or object
        Its functions or methods that are marked with `hookimpl` yield `Plugin` records.

    Examples
    --------
    >>> from sklearn.linear_model import HuberRegressor
    >>> import combiner
    >>> class MyPlugins:
    ...     @combiner.hookimpl
    ...     def combiner_models(self):
    ...         yield combiner.Plugin("my_huber", "A robust line", HuberRegressor)
    >>> combiner.register(MyPlugins())
    >>> combiner.make_model("my_huber", epsilon=2.0).epsilon
    2.0
    """
    plugins().add(getattr(source, "__name__", type(source).__name__), lambda: source)


def register_file(path: str | Path) -> None:
    """Run a Python file and add its plugins."""
    path = Path(path).resolve()
    name = FILE_MODULE_PREFIX + path.stem.replace(".", "_")
    spec = spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise ValueError(f"The plugin {path} is not a Python file.")
    loader = spec.loader

    def load() -> ModuleType:
        if name in sys.modules and sys.modules[name].__file__ == str(path):
            return sys.modules[name]
        module = sys.modules[name] = module_from_spec(spec)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
        # Worker processes cannot import the file, so its classes travel whole.
        cloudpickle.register_pickle_by_value(module)
        return module

    plugins().add(path.name, load)


def make_model(name: str, /, **params: Any) -> Any:
    """Build a model plugin with your own settings, where its bare name would give the defaults.

    Parameters
    ----------
    name : str
        One of the models that `combiner plugins` lists.
    **params
        The model's settings.

    Returns
    -------
    estimator
        A new model, not yet fitted.

    Examples
    --------
    >>> from combiner import Combiner, make_model
    >>> model = Combiner(["ridge", ("nearest", make_model("knn", n_neighbors=3))])
    >>> model.get_params()["nearest__n_neighbors"]
    3
    """
    return plugins().build("model", name, **params)


def member_from_file(path: str | Path) -> Any:
    """Open a saved model with the first adapter that reads such a file."""
    for adapter in plugins().adapters():
        open_file = AdapterAbilities.of(adapter).open
        if open_file and (model := open_file(Path(path))) is not None:
            return model
    raise ValueError(f"No adapter reads {path}. Save the model as ONNX or as a native booster.")
