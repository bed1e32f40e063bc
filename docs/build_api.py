"""Write docs/api.md from the docstrings. Run `python docs/build_api.py` after changing one."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from combiner import conformal, hookspecs, report, simulation, testing

PAGE = Path(__file__).with_name("api.md")

INTRODUCTION = """\
<!-- Written by docs/build_api.py. Change the docstrings, and run that script. -->

# API reference

This page lists every public name, with its parameters and results. The [guide](guide.md) shows
how they work together, and the [glossary](glossary.md) explains the words. The estimators also have
scikit-learn's usual methods, such as `get_params`, `set_params` and `score`."""

# The main package's names, in the order in which a new user needs them.
MAIN = ["Combiner", "Column", "make_model", "compare", "save", "load", "SurpriseWarning"]
MODULES = {
    "combiner": list(dict.fromkeys([*MAIN, *import_module("combiner").__all__])),
    "combiner.conformal": conformal.__all__,
    "combiner.report": report.__all__,
    "combiner.simulation": [name for name in simulation.__all__ if name not in MAIN],
    "combiner.testing": testing.__all__,
    "combiner.losses": ["Loss", "SquaredError"],
}
# Methods that only the library calls, or that do what they do in scikit-learn.
HIDDEN = {
    "Combiner": {"get_params", "set_params", "map_pieces"},
    "Loss": {"abilities", "limited_for"},
    "Member": {"shown"},
}
# Users receive these objects and never build them.
NO_SIGNATURE = {"Comparison", "Loss", "Measure", "Reference", "Rows", "SurpriseWarning"}


def page() -> str:
    """Return the whole page."""
    blocks = [INTRODUCTION, contents()]
    for path, names in MODULES.items():
        module = import_module(path)
        blocks += [f"## Module `{path}`", *docstring(module)]
        for name in names:
            blocks += [f"### `{name}`", *entry(name, getattr(module, name))]
    return "\n\n".join(blocks) + "\n"


def contents() -> str:
    lines = ["| Module | Names |", "| --- | --- |"]
    for path, names in MODULES.items():
        links = ", ".join(f"[`{name}`](#{name.lower()})" for name in names)
        lines.append(f"| `{path}` | {links} |")
    return "\n".join(lines)


def entry(name: str, value: Any) -> Iterator[str]:
    """Yield the Markdown blocks about one public name."""
    if name == "hookimpl":  # This and the next are instances, with no docstring of their own.
        yield "This decorator marks a function or method as a hook, which has one of these names."
        yield summaries({k: v for k, v in vars(hookspecs).items() if k.startswith("combiner_")})
    elif name == "SCENARIOS":
        yield "This dict holds the simulated scenarios that `compare` takes by name."
        yield summaries(value)
    else:
        if name not in NO_SIGNATURE:
            yield signature(name, value)
        yield from docstring(value)
        for key, method in methods(value).items():
            yield f"#### `{name}.{key}`"
            if inspect.isfunction(method):
                yield signature(key, method)
            yield from docstring(method)


def methods(value: Any) -> dict[str, Any]:
    """Return a class's documented methods and properties, without those of other libraries."""
    if not inspect.isclass(value) or ("nonconformity" in dir(value) and "get_params" in dir(value)):
        return {}  # The built-in measures' methods are those of `Measure`.
    found: dict[str, Any] = {}
    for owner in value.__mro__:
        for key, method in vars(owner).items() if owner.__module__.startswith("combiner") else ():
            is_method = inspect.isfunction(method) or isinstance(method, property | cached_property)
            is_public = key[0] != "_" and key not in HIDDEN.get(value.__name__, ())
            if is_method and is_public and method.__doc__:
                found.setdefault(key, method)
    return found


def signature(name: str, function: Any) -> str:
    """Return a call without annotations, whose text would depend on the installed versions."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    call = f"{name}{inspect.Signature(bare)}".replace("'", '"')
    return f"```py\n{textwrap.fill(call, 96, subsequent_indent='    ')}\n```"


def summaries(functions: dict[str, Any]) -> str:
    return "\n".join(f"- `{name}`: {next(docstring(value))}" for name, value in functions.items())


def docstring(value: Any) -> Iterator[str]:
    """Yield a numpydoc docstring as Markdown blocks."""
    if not value.__doc__:
        raise ValueError(f"{value!r} is public, so it needs a docstring.")
    opening, *sections = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(value.__doc__), flags=re.M)
    yield from paragraphs(opening)
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        yield f"**{title}**"
        if title in ("Examples", "Notes"):
            yield from paragraphs(text)
        else:
            fields = re.split(r"\n(?=\S)", text.strip())
            yield "\n".join(list_item(field, is_named=title != "Returns") for field in fields)


def paragraphs(text: str) -> Iterator[str]:
    for block in filter(None, text.strip().split("\n\n")):
        yield f"```pycon\n{block}\n```" if block.startswith(">>>") else " ".join(block.split())


def list_item(field: str, *, is_named: bool) -> str:
    """Turn "name : type" and the indented text below it into an item of a list."""
    head, _, text = field.partition("\n")
    if is_named:
        names, _, kind = head.partition(" : ")
        head = ", ".join(f"`{name}`" for name in names.split(", ")) + f" ({kind})" * bool(kind)
    description = "\n\n  ".join(paragraphs(text))
    return f"- {head}: {description}" if description else f"- {head}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
