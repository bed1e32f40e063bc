"""How each value that is no plain object splits into simpler ones, and joins again.

The forms use public constructors only, so a table saved under one pandas opens under another.
"""

import datetime as dt
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from functools import cache, partial
from itertools import chain
from pkgutil import resolve_name
from types import MethodType
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils import Bunch

from combiner.evidence import Rows
from combiner.io.stored import tables


class Form(NamedTuple):
    """`join(*split(value))` equals the value. With `family`, subclasses take the form too."""

    type: type
    split: Callable[[Any], Iterable[Any]]
    join: Callable[..., Any]
    family: bool = False


def _sequence(kind: type) -> Form:
    return Form(kind, iter, lambda *items: kind(items))


def _mapping(kind: type) -> Form:
    def join(*items: Any) -> Any:
        mapping = kind()
        mapping.update(dict(zip(items[::2], items[1::2], strict=True)))
        return mapping

    return Form(kind, lambda mapping: chain.from_iterable(mapping.items()), join)


def _fields(kind: type, *names: str, family: bool = False) -> Form:
    return Form(kind, lambda value: [getattr(value, name) for name in names], kind, family)


def _text(kind: type) -> Form:
    return Form(kind, lambda value: [str(value)], kind)


def _constant(value: Any) -> Form:
    return Form(type(value), lambda _: [], lambda: value)


def _object_array(shape: tuple[int, ...], *items: Any) -> Any:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _search_tree(kind: type) -> Form:
    """Keep only the points and grow the tree anew, so that no file supplies its indices."""

    def split(tree: Any) -> list[Any]:
        points, _, _, _, leaf_size, *_, metric, weights = tree.__getstate__()
        name = type(metric).__name__.partition("Distance")[0].lower()
        power, scales, *_ = metric.__getstate__()
        if name not in ("euclidean", "manhattan", "chebyshev", "minkowski", "haversine") or any(
            scales
        ):
            raise TypeError(f"its search tree has a {name} metric. Give it algorithm='brute'.")
        return [points, leaf_size, name, power, weights]

    def join(points: Any, leaf_size: int, metric: str, power: float, weights: Any) -> Any:
        options = {"p": power} if metric == "minkowski" else {}
        return kind(points, leaf_size, metric, sample_weight=weights, **options)

    return Form(kind, split, join)


class _CompiledLoss:
    """Stands for scikit-learn's compiled losses, whose module's name differs between releases."""

    @staticmethod
    def split(loss: Any) -> list[Any]:
        settings = [getattr(loss, n) for n in ("quantile", "delta", "power") if hasattr(loss, n)]
        return [type(loss).__name__.removeprefix("Cy"), *map(float, settings)]

    @staticmethod
    def join(name: str, *settings: float) -> Any:
        if not name.isalpha():
            raise ValueError(f"it names an unknown loss, {name!r}.")
        return resolve_name(f"sklearn._loss._loss:Cy{name}")(*settings)


_CLOCK = ("hour", "minute", "second", "microsecond", "tzinfo")

# The first that fits is taken. Files hold these keys, so none may be renamed.
FORMS = {
    "list": _sequence(list),
    "tuple": _sequence(tuple),
    "set": _sequence(set),
    "frozenset": _sequence(frozenset),
    "dict": _mapping(dict),
    "ordered dict": _mapping(OrderedDict),
    "counter": _mapping(Counter),
    "bunch": _mapping(Bunch),
    "default dict": Form(defaultdict, lambda d: [d.default_factory, dict(d)], defaultdict),
    "bytearray": Form(bytearray, lambda b: [bytes(b)], lambda b: bytearray(memoryview(b))),
    "slice": _fields(slice, "start", "stop", "step"),
    "range": _fields(range, "start", "stop", "step"),
    "complex": _fields(complex, "real", "imag"),
    "fraction": _fields(Fraction, "numerator", "denominator"),
    "decimal": _text(Decimal),
    "partial": Form(
        partial, lambda p: [p.func, p.args, p.keywords], lambda f, a, k: partial(f, *a, **k)
    ),
    "method": _fields(MethodType, "__func__", "__self__"),
    "date": _fields(dt.date, "year", "month", "day"),
    "time": _fields(dt.time, *_CLOCK),
    "datetime": _fields(dt.datetime, "year", "month", "day", *_CLOCK),
    "duration": _fields(dt.timedelta, "days", "seconds", "microseconds"),
    "zone": Form(
        dt.tzinfo,
        lambda zone: [tables.zone_key(zone)],
        lambda key: ZoneInfo(key) if isinstance(key, str) else dt.timezone(key),
        family=True,
    ),
    "object array": Form(np.ndarray, lambda a: [a.shape, *a.flat], _object_array),
    "masked array": _fields(np.ma.MaskedArray, "data", "mask"),
    "dtype": Form(np.dtype, lambda d: [np.empty(0, d)], lambda empty: empty.dtype, family=True),
    "NA": _constant(pd.NA),
    "NaT": _constant(pd.NaT),
    "timestamp": Form(pd.Timestamp, lambda t: [t.asm8, t.tz], tables.join_timestamp),
    "timedelta": Form(pd.Timedelta, lambda t: [t.asm8], pd.Timedelta),
    "period": Form(pd.Period, lambda p: [str(p), p.freqstr], pd.Period),
    "interval": _fields(pd.Interval, "left", "right", "closed"),
    "frame": Form(pd.DataFrame, tables.split_frame, tables.join_frame, family=True),
    "series": Form(pd.Series, lambda s: [tables.cells(s), s.index, s.name], tables.join_series),
    "range index": Form(
        pd.RangeIndex,
        lambda i: [range(i.start, i.stop, i.step), i.name],
        lambda values, name: pd.RangeIndex.from_range(values, name),
    ),
    "multi-index": Form(
        pd.MultiIndex,
        lambda i: [i.get_level_values(level) for level in range(i.nlevels)],
        lambda *levels: pd.MultiIndex.from_arrays(levels),
    ),
    "index": Form(pd.Index, lambda i: [tables.cells(i), i.name], tables.join_index, family=True),
    "categorical": Form(
        pd.Categorical,
        lambda c: [c.codes, c.categories, c.ordered],
        lambda codes, levels, ordered: pd.Categorical.from_codes(codes, levels, ordered),
    ),
    "sparse column": Form(
        pd.arrays.SparseArray,
        lambda a: [a.to_dense(), a.fill_value],
        lambda values, fill: pd.arrays.SparseArray(values, fill_value=fill),
    ),
    "pandas array": Form(
        pd.api.extensions.ExtensionArray, tables.split_array, tables.join_array, family=True
    ),
    "categories": _fields(pd.CategoricalDtype, "categories", "ordered"),
    "zoned dtype": Form(pd.DatetimeTZDtype, tables.split_zoned_dtype, pd.DatetimeTZDtype),
    "arrow dtype": Form(pd.ArrowDtype, tables.split_arrow_dtype, tables.join_arrow_dtype),
    "pandas dtype": Form(
        pd.api.extensions.ExtensionDtype, tables.split_dtype, tables.join_dtype, family=True
    ),
    "spline": Form(
        BSpline, lambda s: [s.t, np.moveaxis(s.c, 0, s.axis), s.k, s.extrapolate, s.axis], BSpline
    ),
    "loss": Form(_CompiledLoss, _CompiledLoss.split, _CompiledLoss.join),
    "k-d tree": _search_tree(KDTree),
    "ball tree": _search_tree(BallTree),
    # What plugins have computed for some rows is keyed by ids, which mean nothing in a new process.
    "rows": _fields(Rows, "X", "features", "predictions"),
}


@cache
def form_of(kind: type) -> str | None:
    """Return the key of the form that values of this type take, if there is one."""
    if kind.__name__.startswith("Cy") and kind.__module__ in ("_loss", "sklearn._loss._loss"):
        kind = _CompiledLoss
    for key, form in FORMS.items():
        if kind is form.type or (form.family and issubclass(kind, form.type)):
            return key
    return None
