"""Turns what the user listed, names or objects, into named instances."""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

from sklearn.base import clone

from combiner.limits import MAX_MEMBERS
from combiner.losses import Loss
from combiner.members import Column, Member
from combiner.protocols import Adapter
from combiner.registry import Kind, make_model, plugins

# These label the other rows of the leaderboard and of `explain`.
RESERVED_NAMES = ("global weights", "combination", "correction")


def named(specs: Iterable[Any]) -> list[tuple[str, Any]]:
    """Pair each item with the name that the user gave it, or else with its own, numbered."""
    pairs = [s if _is_pair(s) else (None, s) for s in specs]
    names = [_own_name(item) if name is None else name for name, item in pairs]
    counts, seen = Counter(names), Counter[str]()
    for position, (given, _) in enumerate(pairs):
        name = names[position]
        if given is None and counts[name] > 1:
            seen[name] += 1
            names[position] = f"{name}-{seen[name]}"
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"Names must differ, and these repeat: {repeated}.")
    return [(name, item) for name, (_, item) in zip(names, pairs, strict=True)]


def _is_pair(spec: Any) -> bool:
    return isinstance(spec, tuple | list) and len(spec) == 2 and isinstance(spec[0], str)


def _own_name(item: Any) -> str:
    if isinstance(item, str):
        return item
    if isinstance(item, Member):
        return item.name
    if isinstance(item, Column):
        return str(item.key)
    return str(getattr(item, "__name__", type(item).__name__.lower())).strip("<>")


def build(kind: Kind, spec: Any, methods: tuple[str, ...]) -> Any:
    """Return a fresh instance from a plugin's name or from the user's instance."""
    instance = plugins().build(kind, spec) if isinstance(spec, str) else clone(spec, safe=False)
    if isinstance(instance, type) or not all(hasattr(instance, method) for method in methods):
        raise TypeError(
            f"A {kind} plugin must be a name or an instance with {' and '.join(methods)}, "
            f"not {spec!r}."
        )
    return instance


def make_loss(spec: Any) -> Loss:
    """Return the loss of this name, or the user's function under its own."""
    if isinstance(spec, Loss):
        return spec
    function = plugins().build("loss", spec) if isinstance(spec, str) else spec
    if isinstance(function, type) or not callable(function):
        raise TypeError(
            f"loss must be a plugin's name, or a function of (y, prediction), not {spec!r}."
        )
    return Loss(
        function,
        spec
        if isinstance(spec, str)
        else getattr(spec, "__name__", type(spec).__name__).strip("<>"),
    )


def make_members(estimators: Any, *, prefit: bool, seed: int) -> list[Member]:
    """Wrap each listed model with the first adapter that accepts it."""
    if isinstance(estimators, Mapping):
        estimators = list(estimators.items())
    if not isinstance(estimators, list | tuple) or not estimators:
        raise ValueError(f"estimators must be a list of at least one model, not {estimators!r}.")
    if len(estimators) > MAX_MEMBERS:
        raise ValueError(f"There are {len(estimators)} members, and the limit is {MAX_MEMBERS}.")
    adapters, members = plugins().adapters(), []
    for name, spec in named(estimators):
        if name in RESERVED_NAMES:
            raise ValueError(f"No member may be named {name!r}: the results use that name.")
        if prefit and isinstance(spec, str):
            raise ValueError(f"cv='prefit' needs fitted models, and {spec!r} is only a name.")
        model = make_model(spec) if isinstance(spec, str) else spec
        member = copy(model) if isinstance(model, Member) else _wrap(name, model, adapters)
        member.name, member.seed = name, seed
        member.trainable = member.trainable and not prefit
        # A model that was fitted elsewhere learnt from the table, not from our encoding of it.
        member.takes_encoding = member.takes_encoding and member.trainable
        members.append(member)
    return members


def _wrap(name: str, model: Any, adapters: list[Adapter]) -> Member:
    for adapter in adapters:
        if not isinstance(model, type) and adapter.accepts(model):
            return adapter.wrap(model)
    raise TypeError(
        f"No adapter accepts the member {name!r}, {model!r}. Give a plugin's name, "
        "an instance with predict, a function, or a Column."
    )
