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
from types import MethodType
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils import Bunch

from combiner.io.stored import frames, scikit_learn
from combiner.rows import Rows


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
    return Form(kind, scikit_learn.split_search_tree, partial(scikit_learn.join_search_tree, kind))


def _generator(state: dict[str, Any], seeds: dict[str, Any] | None = None) -> Any:
    """Return a bit generator in this state."""
    kinds = (
        np.random.MT19937,
        np.random.PCG64,
        np.random.PCG64DXSM,
        np.random.Philox,
        np.random.SFC64,
    )
    kind = {kind.__name__: kind for kind in kinds}[state["bit_generator"]]
    if not 0 <= state["state"].get("pos", 0) <= 624 or state.get("buffer_pos", 0) < 0:
        raise ValueError("it is damaged: a random generator's position is out of bounds.")
    bits: Any = kind(np.random.SeedSequence(**seeds) if seeds else 0)
    bits.state = state
    return bits


def _join_random_state(state: dict[str, Any]) -> np.random.RandomState:
    random = np.random.RandomState(_generator(state))
    random.set_state(state)
    return random


def _split_generator(generator: Any) -> list[Any]:
    seeds = generator.bit_generator.seed_seq
    return [generator.bit_generator.state, seeds and seeds.state]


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
    "bytes": Form(bytes, lambda b: [np.frombuffer(b, np.uint8)], lambda array: array.tobytes()),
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
        lambda zone: [frames.zone_key(zone)],
        lambda key: ZoneInfo(key) if isinstance(key, str) else dt.timezone(key),
        family=True,
    ),
    "scalar": Form(np.generic, lambda x: [np.asarray(x)], lambda array: array[()], family=True),
    "object array": Form(np.ndarray, lambda a: [a.shape, *a.flat], _object_array),
    "masked array": _fields(np.ma.MaskedArray, "data", "mask"),
    "dtype": Form(np.dtype, lambda d: [np.empty(0, d)], lambda empty: empty.dtype, family=True),
    "NA": _constant(pd.NA),
    "NaT": _constant(pd.NaT),
    "timestamp": Form(pd.Timestamp, lambda t: [t.asm8, t.tz], frames.join_timestamp),
    "timedelta": Form(pd.Timedelta, lambda t: [t.asm8], pd.Timedelta),
    "period": Form(pd.Period, lambda p: [str(p), p.freqstr], pd.Period),
    "interval": _fields(pd.Interval, "left", "right", "closed"),
    "frame": Form(pd.DataFrame, frames.split_frame, frames.join_frame, family=True),
    "series": Form(pd.Series, lambda s: [frames.cells(s), s.index, s.name], frames.join_series),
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
    "index": Form(pd.Index, lambda i: [frames.cells(i), i.name], frames.join_index, family=True),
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
        pd.api.extensions.ExtensionArray, frames.split_array, frames.join_array, family=True
    ),
    "categories": _fields(pd.CategoricalDtype, "categories", "ordered"),
    "zoned dtype": Form(pd.DatetimeTZDtype, frames.split_zoned_dtype, pd.DatetimeTZDtype),
    "arrow dtype": Form(pd.ArrowDtype, frames.split_arrow_dtype, frames.join_arrow_dtype),
    "pandas dtype": Form(
        pd.api.extensions.ExtensionDtype, frames.split_dtype, frames.join_dtype, family=True
    ),
    "spline": Form(
        BSpline, lambda s: [s.t, np.moveaxis(s.c, 0, s.axis), s.k, s.extrapolate, s.axis], BSpline
    ),
    "random state": Form(
        np.random.RandomState, lambda r: [r.get_state(legacy=False)], _join_random_state
    ),
    "generator": Form(
        np.random.Generator, _split_generator, lambda *s: np.random.Generator(_generator(*s))
    ),
    "decision tree": Form(scikit_learn.Tree, scikit_learn.split_tree, scikit_learn.join_tree),
    "loss": Form(scikit_learn.CompiledLoss, scikit_learn.split_loss, scikit_learn.join_loss),
    "k-d tree": _search_tree(KDTree),
    "ball tree": _search_tree(BallTree),
    # What plugins have computed for some rows is keyed by ids, which mean nothing in a new process.
    "rows": _fields(Rows, "X", "features", "predictions", "times"),
}


@cache
def form_of(kind: type) -> str | None:
    """Return the key of the form that values of this type take, if there is one."""
    if kind.__name__.startswith("Cy") and kind.__module__ in ("_loss", "sklearn._loss._loss"):
        kind = scikit_learn.CompiledLoss
    for key, form in FORMS.items():
        if kind is form.type or (form.family and issubclass(kind, form.type)):
            return key
    return None
