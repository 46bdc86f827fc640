"""Names as they come back from a table that mstknn wrote."""

import re

_GUARD = re.compile(r"""^'(?=[\s"]*[=+\-@])""")


def unguarded(cell: str) -> str:
    """Without the apostrophe that kept a spreadsheet from running it as a formula."""
    return _GUARD.sub("", cell)
