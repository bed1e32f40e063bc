"""Finds the part that a kind or a class stands for."""

from dataclasses import replace
from functools import cache
from importlib.metadata import distribution
from pkgutil import resolve_name
from typing import Any

from combiner.io.stored import core_parts
from combiner.parts import Part


@cache
def parts() -> dict[str, Part]:
    """Return the parts by kind: the core's, and those of the plugins that ship with it."""
    built_in = distribution("combiner").entry_points["builtin"].load()
    packages = {"combiner": core_parts.PARTS, built_in.__name__: built_in.PARTS}
    return {
        part.kind: replace(part, home=f"{package}.{part.home}")
        for package, listed in packages.items()
        for part in listed
    }


@cache
def part_of(kind: type) -> Part | None:
    """Return the part of this class, or of its nearest base that is one."""
    by_home = {part.home: part for part in parts().values()}
    homes = (f"{base.__module__}:{base.__qualname__}" for base in kind.__mro__)
    return next((by_home[home] for home in homes if home in by_home), None)


def blank(kind: str) -> Any:
    """Return an empty instance of a part."""
    if kind not in parts():
        raise ValueError(f"it has a part of the kind {kind!r}, which this release does not know.")
    home = resolve_name(parts()[kind].home)
    return home.__new__(home)
