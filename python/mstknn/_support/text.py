"""Users' names, made safe for where they are going."""

import re
from xml.sax.saxutils import escape

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FORMULA_STARTS = tuple("=+-@\t\r")


def printable(text: str) -> str:
    """With a space for each tab, line break or other control character."""
    return text if text.isprintable() else _CONTROLS.sub(" ", text)


def shortened(name: str, most: int = 32) -> str:
    """A name that fits in a figure or a sentence."""
    return printable(name if len(name) <= most else f"{name[: most - 1]}…")


def spreadsheet_text(text: str) -> str:
    """With an apostrophe first, if a spreadsheet would otherwise run it as a formula."""
    return f"'{text}" if text.lstrip(' "').startswith(_FORMULA_STARTS) else text


def xml_text(text: str) -> str:
    return escape(printable(text))
