"""Turn typed lists such as "ridge,knn(n_neighbors=5),saved.onnx" into plugins and members."""

import ast
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from combiner.registry import Kind, member_from_file, plugins

_CALL = re.compile(r"([\w.-]+)\s*(\(.*\))", re.DOTALL)
_WORDS = {"true": True, "false": False, "none": None, "inf": float("inf")}


def split_specs(lists: Iterable[str]) -> list[str]:
    """Split at the commas outside brackets. A list that is a file's name stays whole."""
    specs = []
    for text in lists:
        if _is_file(text):
            specs.append(text)
            continue
        depth = start = 0
        for place, character in enumerate(text):
            depth += (character in "([{") - (character in ")]}")
            if character == "," and depth == 0:
                specs.append(text[start:place].strip())
                start = place + 1
        specs.append(text[start:].strip())
    return [spec for spec in specs if spec]


def build_specs(kind: Kind, lists: Iterable[str]) -> list[tuple[str, Any]]:
    """Return a (name, plugin) pair for each item. Items of one plugin are named in full."""
    specs = split_specs(lists)
    if repeated := [spec for spec, count in Counter(specs).items() if count > 1]:
        raise ValueError(f"{repeated[0]!r} is listed twice.")
    built = [build_spec(kind, spec) for spec in specs]
    counts = Counter(name for name, _ in built)
    return [
        (name if counts[name] == 1 else spec, item)
        for spec, (name, item) in zip(specs, built, strict=True)
    ]


def build_spec(kind: Kind, spec: str) -> tuple[str, Any]:
    """Return one item's short name, and its instance, or that name if it has no parameters."""
    if kind == "model" and spec not in plugins().names(kind):
        if _is_file(spec):
            return Path(spec).stem, member_from_file(spec)
        if "(" not in spec and Path(spec).suffix:
            raise ValueError(f"The model file {spec} does not exist.")
    call = _CALL.fullmatch(spec)
    if not call and "(" in spec:
        raise ValueError(f"Cannot read {spec!r}. Write it like knn(n_neighbors=5).")
    name, parameters = (call[1], _parameters(call[2], spec)) if call else (spec, {})
    try:
        instance = plugins().build(kind, name, **parameters)
    except TypeError as error:
        raise ValueError(f"Cannot build {spec!r}: {error}") from error
    return name, instance if parameters else name


def _parameters(brackets: str, spec: str) -> dict[str, Any]:
    """Read keyword arguments whose values are literals or bare words. Nothing is evaluated."""
    try:
        call = ast.parse("f" + brackets, mode="eval").body
        if not isinstance(call, ast.Call) or call.args or not isinstance(call.func, ast.Name):
            raise ValueError(spec)
        return {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError, RecursionError):
        raise ValueError(
            f"Cannot read the parameters in {spec!r}. Give each a name and a plain value, "
            "as in knn(n_neighbors=5, weights=distance)."
        ) from None


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return _WORDS.get(node.id.lower(), node.id)
    return ast.literal_eval(node)


def _is_file(text: str) -> bool:
    return os.path.isfile(text)  # noqa: PTH113 - Path.is_file raises for a name that is too long.
