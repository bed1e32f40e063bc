"""A model as a flat list of JSON records, each object once, beside a list of plain arrays.

A value is a JSON scalar, `[n]` for the result of record n, or a JSON object of such values. A
record is its kind and its fields:

    ["array", n]                      item n of the list of arrays
    ["part", kind]                    an empty instance of a built-in class
    ["object", name]                  an empty instance of any other class
    ["state", object, version, state] fills an instance; the version is that of its part, or null
    ["name", name]                    a function or a class
    ["tuple of", name, ...]           a named tuple
    ["choice", name, key]             a member of an enumeration
    [form, ...]                       one of `forms.FORMS`

No constructor is called for a part or an object.
"""

import copyreg
from collections.abc import Callable
from enum import Enum
from pkgutil import resolve_name
from typing import Any, TypeAlias

import numpy as np

from combiner.io.stored import catalogue
from combiner.io.stored.checks import check_object, cleaned_state
from combiner.io.stored.forms import FORMS, form_of
from combiner.io.stored.scikit_learn import for_this_release
from combiner.parts import Part, State
from combiner.typing import Array

Record: TypeAlias = list[Any]
Upgrade: TypeAlias = Callable[[Part, State, int], State]

NAMING_KINDS = ("name", "object", "tuple of", "choice")


class Flattener:
    """Collects the records and arrays of a model. The last record holds the model.

    `storable` may put another object in the place of one that cannot be stored.
    """

    def __init__(self, model: Any, storable: Callable[[Any], Any]) -> None:
        self.records: list[Record] = []
        self.arrays: list[Array] = []
        self._storable = storable
        # Each value is kept alive beside its reference, so that no other can take its id.
        self._seen: dict[int, tuple[list[int], Any]] = {}
        self._add(["list", self._refer(model)])

    def _add(self, record: Record) -> list[int]:
        self.records.append(record)
        return [len(self.records) - 1]

    def _refer(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) not in self._seen:
            self._seen[id(value)] = self._describe(value), value
        return self._seen[id(value)][0]

    def _describe(self, value: Any) -> list[int]:
        exact: type = type(value)
        if exact in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            self.arrays.append(value)
            return self._add(["array", len(self.arrays) - 1])
        if kind := form_of(exact):
            return self._add([kind, *map(self._refer, FORMS[kind].split(value))])
        if isinstance(value, np.ufunc) or (callable(value) and hasattr(value, "__qualname__")):
            return self._add(["name", name_of(value)])
        if isinstance(value, Enum):
            return self._add(["choice", name_of(exact), value.name])
        if isinstance(value, tuple):
            return self._add(["tuple of", name_of(exact), *map(self._refer, value)])
        return self._describe_object(value)

    def _describe_object(self, value: Any) -> list[int]:
        stored = self._storable(value)
        exact: type = type(stored)
        state, name, part = _state_of(stored), name_of(exact), catalogue.part_of(exact)
        if part and part.home == name:
            reference, state = self._add(["part", part.kind]), part.stored(state or {})
        else:
            reference = self._add(["object", name])
        self._seen[id(value)] = reference, value  # before its state, which may lead back to it
        if type(state) is dict and all(type(key) is str for key in state):
            fields = {key: self._refer(item) for key, item in state.items()}
            self._add(["state", reference, part and part.version, fields])
        else:
            self._add(["state", reference, None, self._refer(state)])
        return reference


def name_of(value: Any) -> str:
    """Return "module:name", by which another process can import a class or function."""
    if isinstance(value, np.ufunc):  # These do not know their module.
        module, name = "numpy" if hasattr(np, value.__name__) else "scipy.special", value.__name__
    else:
        module, name = value.__module__, value.__qualname__
    try:
        if resolve_name(f"{module}:{name}") is value:
            return f"{module}:{name}"
    except (AttributeError, ImportError, ValueError):
        pass
    raise TypeError(f"{name} cannot be imported by name. Define it at the top level of a module.")


def _state_of(value: Any) -> Any:
    build, arguments, *rest = value.__reduce_ex__(4)
    is_plain = build is vars(copyreg)["__newobj__"] and len(arguments) == 1
    if not is_plain or any(part is not None for part in rest[1:]):
        raise TypeError(f"it holds a {type(value).__qualname__}, which only pickle could rebuild.")
    return rest[0] if rest else None


def rebuild(records: list[Record], arrays: list[Any], upgrade: Upgrade = Part.upgraded) -> Any:
    """Build the model. Every name in the records must have passed `trust.audit`."""
    built: list[Any] = []
    instances = []

    def read(field: Any) -> Any:
        if isinstance(field, dict):
            return {key: read(item) for key, item in field.items()}
        return built[field[0]] if isinstance(field, list) else field

    for kind, *fields in records:
        named: Any = resolve_name(fields[0]) if kind in NAMING_KINDS else None
        match kind:
            case "array":
                value = arrays[fields[0]]
            case "name":
                value = named
            case "part" | "object":
                value = named.__new__(named) if named else catalogue.blank(fields[0])
                instances.append(value)
            case "state":
                if records[fields[0][0]][0] not in ("part", "object"):
                    raise ValueError("a state belongs to no object")
                value, version, state = map(read, fields)
                exact: type = type(value)
                if (
                    version is not None
                    and type(state) is dict
                    and (part := catalogue.part_of(exact))
                ):
                    state = upgrade(part, state, version)
                _fill(value, cleaned_state(value, for_this_release(value, state)))
            case "tuple of":
                value = tuple.__new__(named, map(read, fields[1:]))
            case "choice":
                value = named.__members__[fields[1]]
            case _:
                value = FORMS[kind].join(*map(read, fields))
        built.append(value)
    for instance in instances:
        check_object(instance)
    return built[-1][0]


def _fill(instance: Any, state: Any) -> None:
    if state is None:
        return
    if hasattr(type(instance), "__setstate__"):
        instance.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    if attributes:
        vars(instance).update(attributes)
    for name, value in slots.items():
        object.__setattr__(instance, name, value)
