"""Keep users' text from acting on a terminal."""

import re

# Everything that a terminal would act on or a workbook cannot hold, but for tabs and line ends.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def visible(text: str) -> str:
    """Spell out the control characters in a text, so that they are shown and not obeyed."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
