"""Name the columns of a table, and find them again by the names that users type."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence

from combiner.io.tables.cells import trim
from combiner.limits import MAX_COLUMNS
from combiner.text import find_columns, loosely


def check_width(width: int) -> None:
    """Refuse a table of more than `MAX_COLUMNS`."""
    if width > MAX_COLUMNS:
        raise ValueError(
            f"The table has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Remove some."
        )


def name_columns(header: Sequence[str]) -> list[str]:
    """Tidy a header: an empty name becomes the position, and a repeated one gets a number."""
    names = [unicodedata.normalize("NFC", " ".join(trim(cell).split())) for cell in header]
    taken = set(names)
    seen: Counter[str] = Counter()
    for position, name in enumerate(names):
        if name and not seen[name]:
            seen[name] = 1
            continue
        stem = new = name or str(position + 1)
        while new in taken:
            seen[stem] += 1
            new = f"{stem} ({seen[stem]})"
        if name:
            warnings.warn(f"Column {name!r} is repeated; this one is named {new!r}.", stacklevel=2)
        names[position] = new
        taken.add(new)
    return names


def find_listed(lists: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the columns in comma-separated lists; one that is a name in itself stays whole."""
    whole = set(map(loosely, names))
    parts = [[text] if loosely(text) in whole else text.split(",") for text in lists]
    wanted = [name for part in parts for name in part if name.strip()]
    return list(dict.fromkeys(find_columns(wanted, names)))
