"""Name the columns of a table, and find them again by the names that users type."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence

from combiner.io.tables.cells import trim
from combiner.text import find_columns, listed, loosely


def name_columns(header: Sequence[str]) -> list[str]:
    """Tidy a header: an empty name becomes the position, and a repeated one gets a number."""
    tidied = [unicodedata.normalize("NFC", " ".join(trim(cell).split())) for cell in header]
    names, taken = [], set(tidied)
    seen: Counter[str] = Counter()
    for position, name in enumerate(tidied, start=1):
        stem = new = name or str(position)
        while new in taken and (seen[stem] or not name):
            seen[stem] += 1
            new = f"{stem} ({seen[stem]})"
        seen[name] = seen[name] or 1
        names.append(new)
        taken.add(new)
    if repeated := [name for name, count in Counter(tidied).items() if name and count > 1]:
        example = names[tidied.index(repeated[0], tidied.index(repeated[0]) + 1)]
        more = f", as are {listed(repeated[1:], 3)}" if repeated[1:] else ""
        warnings.warn(
            f"Column {repeated[0]!r} is repeated{more}. Each repeat is numbered, like {example!r}.",
            stacklevel=2,
        )
    return names


def find_listed(lists: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the columns in comma-separated lists; one that is a name in itself stays whole."""
    whole = set(map(loosely, names))
    parts = [[text] if loosely(text) in whole else text.split(",") for text in lists]
    wanted = [name for part in parts for name in part if name.strip()]
    return list(dict.fromkeys(find_columns(wanted, names)))
