"""How a built-in class stands in a model file: under a stable kind, with a versioned state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

State: TypeAlias = dict[str, Any]

# The fields of `Member`, which its subclasses store too.
MEMBER = "model name takes_encoding takes_sample_weight trainable column hidden seed"


@dataclass(frozen=True)
class Part:
    """One kind of stored object.

    Attributes
    ----------
    kind : str
        Its name in files, which never changes.
    home : str
        Where its class lives now, as "module:name" within the package that lists it.
    fields : str or None
        The attributes that are stored, separated by spaces. Caches are not among them. None is
        for a thin subclass of a library's estimator, whose state is the library's.
    upgrades : tuple of callable
        Each takes the state of one version and returns that of the next. To rename, add or
        reinterpret a field, add one.
    """

    kind: str
    home: str
    fields: str | None = ""
    upgrades: tuple[Callable[[State], State], ...] = ()

    @property
    def version(self) -> int:
        return 1 + len(self.upgrades)

    def stored(self, state: State) -> State:
        """Return the share of an instance's state that goes into a file."""
        if self.fields is None:
            return state
        # scikit-learn sets these on any estimator.
        common = "n_features_in_ feature_names_in_ _metadata_request _sklearn_output_config"
        return {name: state[name] for name in f"{self.fields} {common}".split() if name in state}

    def upgraded(self, state: State, version: int) -> State:
        """Return the state of an earlier version as that of the present one."""
        if not 1 <= version <= self.version:
            raise ValueError(
                f"its part {self.kind!r} has version {version}, and this release reads up to "
                f"{self.version}."
            )
        for upgrade in self.upgrades[version - 1 :]:
            state = upgrade(state)
        return state
