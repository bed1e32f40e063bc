"""Users' text: what counts as the same name or as a gap, and how it is shown in a message."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

# What people type for a missing number or date.
GAP = re.compile(
    r"|\?+|[-\u2012-\u2015\u2212]+|\.+|\\n|n[./]? ?a\.?|[-+]?nan|nat|null|none|nil|missing"
    r"|unknown|undefined|not available|n[./]?d\.?|<na>|\(blank\)|\(null\)|[-+]?(inf|infinity|∞)"
    r"|#(n/a|na|div/0!|value!|ref!|name\?|num!|null!|nv|\u043d/\u0434)|\u043d/\u0434",
    re.IGNORECASE,
)
# Among text only these are gaps, since "NA" and "None" name a region and a choice.
GAPS_IN_TEXT = ("", "?", "#N/A")
# Everything that a terminal would act on or a workbook cannot hold, but for tabs and line ends.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def visible(text: str) -> str:
    """Spell out the control characters in a text, so that they are shown and not obeyed."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def listed(names: Sequence[str], most: int = 5) -> str:
    """Quote the first few names for a message."""
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def loosely(name: str) -> str:
    """Reduce a name to what counts in a match: not case, width or the spaces around it."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_columns(
    wanted: Iterable[str], names: Sequence[str], optional: Collection[str] = ()
) -> list[str]:
    """Return the column that each wanted name means, or refuse it and list the near names.

    An optional name that means no column comes back as it is.
    """
    exact, similar = set(names), defaultdict(list)
    for name in names:
        similar[loosely(name)].append(name)
    meant: dict[str, str] = {}
    found = []
    for name in wanted:
        matches = [name] if name in exact else similar.get(loosely(name), [])
        if len(matches) > 1:
            raise ValueError(f"{name!r} could mean {listed(matches)}. Type one exactly.")
        if not matches and name not in optional:
            raise ValueError(f"The table has no column {name!r}. {_hint(name, names, similar)}.")
        found.append(matches[0] if matches else name)
        if (other := meant.setdefault(found[-1], name)) != name:
            raise ValueError(
                f"Column {found[-1]!r} matches both {other!r} and {name!r}. Name each exactly."
            )
    return found


def _hint(name: str, names: Sequence[str], similar: dict[str, list[str]]) -> str:
    if list(names) == [str(place + 1) for place in range(len(names))]:
        return f"With no header, its columns are 1 to {len(names)}; or pass --header"
    close = difflib.get_close_matches(loosely(name), similar)
    close += [key for key in similar if loosely(name) in key and key not in close]
    near = [column for key in close for column in similar[key]]
    return f"Near names: {listed(near)}" if near else f"The columns: {listed(names, 12)}"
