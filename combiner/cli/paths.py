"""Refuse a bad output path before the work starts, and not after it."""

import os
from collections.abc import Iterable
from pathlib import Path


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse an output that cannot be written, or that is an input or another output."""
    taken = ["/dev/stdin" if name == "-" else name for name in inputs if name]
    for name in filter(None, outputs):
        path = Path(name)
        if path.exists() and not path.is_file():  # A device, such as /dev/null.
            continue
        if any(is_same_file(name, other) for other in taken):
            raise ValueError(f"{name} is also an input or another output. Choose another name.")
        folder = path.resolve().parent
        if not folder.is_dir():
            raise ValueError(f"Cannot write {name}: its folder does not exist.")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise ValueError(f"Cannot write {name}: permission is denied.")
        taken.append(name)


def is_same_file(first: str, second: str) -> bool:
    """Say whether two paths, which need not exist, lead to one file."""
    one, other = Path(first), Path(second)
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()
