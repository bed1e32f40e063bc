"""Name the columns of a table, and find them again by the names that users type."""

import difflib
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from combiner.io.cells import trim
from combiner.limits import MAX_COLUMNS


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


def loosely(name: str) -> str:
    """Reduce a name to what counts in a match: not case, width or the spaces around it."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_columns(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the column that each wanted name means, or refuse it and list the near names."""
    exact = set(names)
    similar = defaultdict(list)
    for name in names:
        similar[loosely(name)].append(name)
    found = []
    for name in wanted:
        matches = [name] if name in exact else similar.get(loosely(name), [])
        if len(matches) > 1:
            raise ValueError(f"{name!r} could mean {listed(matches)}. Type one exactly.")
        if not matches:
            close = difflib.get_close_matches(loosely(name), similar)
            close += [key for key in similar if loosely(name) in key and key not in close]
            near = [column for key in close for column in similar[key]]
            hint = f"Near names: {listed(near)}" if near else f"The columns: {listed(names, 12)}"
            if list(names) == [str(place + 1) for place in range(len(names))]:
                hint = f"With no header, its columns are 1 to {len(names)}; or pass --header"
            raise ValueError(f"The table has no column {name!r}. {hint}.")
        found.append(matches[0])
    return found


def find_listed(lists: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the columns in comma-separated lists; one that is a name in itself stays whole."""
    whole = set(map(loosely, names))
    parts = [[text] if loosely(text) in whole else text.split(",") for text in lists]
    wanted = [name for part in parts for name in part if name.strip()]
    return list(dict.fromkeys(find_columns(wanted, names)))


def listed(names: Sequence[str], most: int = 5) -> str:
    """Quote the first few names for a message."""
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
