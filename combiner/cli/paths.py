"""Refuse a bad output path before the work starts, and not after it."""

import os
from collections.abc import Iterable
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from combiner.atomic import named_descriptor


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse an output that cannot be written, or that is an input or another output."""
    taken = ["/dev/stdin" if name == "-" else name for name in inputs if name]
    for name in filter(None, outputs):
        path = Path(name)
        if path.exists() and not path.is_file():  # A device, such as /dev/null.
            continue
        if any(is_same_file(name, other) for other in taken):
            raise ValueError(f"{name} is also an input or another output. Choose another name.")
        taken.append(name)
        if named_descriptor(name) is not None:  # It is open already.
            continue
        folder = path.resolve().parent
        if not folder.is_dir():
            raise ValueError(f"Cannot write {name}: its folder does not exist.")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise ValueError(f"Cannot write {name}: permission is denied.")


def check_model_output(name: str) -> None:
    """Refuse to write a model over anything but a model file or an empty file."""
    if _would_erase(name) and not _is_model_file(Path(name)):
        raise ValueError(
            f"{name} exists and is not a model file. Choose another name after -o, or delete it."
        )


def check_report_output(name: str | None) -> None:
    """Refuse to write a report over anything but a web page or an empty file."""
    if name and _would_erase(name):
        with Path(name).open("rb") as file:
            is_page = name.lower().endswith((".html", ".htm")) or b"<html" in file.read(1000)
        if not is_page:
            raise ValueError(
                f"{name} exists and is not a report. Choose another name after --report."
            )


def _would_erase(name: str) -> bool:
    path = Path(name)
    return path.is_file() and path.stat().st_size > 0 and named_descriptor(name) is None


def _is_model_file(path: Path) -> bool:
    from combiner.io.stored.archive import MANIFEST, RECORDS

    try:
        with ZipFile(path) as archive:
            return {MANIFEST, RECORDS} <= set(archive.namelist())
    except BadZipFile:
        return False


def is_same_file(first: str, second: str) -> bool:
    """Say whether two paths, which need not exist, lead to one file."""
    one, other = Path(first), Path(second)
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()
