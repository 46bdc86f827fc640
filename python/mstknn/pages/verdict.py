"""The verdict that every analysis leads with."""

from enum import Enum
from typing import Self


class Status(Enum):
    """How a test ended."""

    UNTESTED = "untested"
    CANNOT_SUCCEED = "cannot-succeed"
    NOTHING = "nothing"
    FOUND = "found"


class Verdict(str):
    """A finding that says how a test ended. A page shows all its verdicts together, at the top."""

    status: Status

    def __new__(cls, text: str, status: Status = Status.UNTESTED) -> Self:
        self = super().__new__(cls, text)
        self.status = status
        return self


def untested(why: str, best: str = "", about: str = "") -> Verdict:
    """The verdict where there was no test. The parameters are those of `verdict`."""
    return verdict(False, found="", nothing="", why_untested=why, about=about, best=best)


def verdict(
    is_found: bool,
    *,
    found: str,
    nothing: str,
    why_untested: str | None = None,
    why_powerless: str | None = None,
    about: str = "",
    best: str = "",
) -> Verdict:
    """Choose among the four endings of a test, and word it.

    Parameters
    ----------
    is_found
        Whether anything was significant.
    found, nothing
        The sentences for either case.
    why_untested, why_powerless
        A clause without a full stop, if there was no test, or if not even a perfect result could
        be significant.
    about
        The marker or other subject, where a page has several verdicts.
    best
        A sentence on the best candidate, which follows however the test ended.
    """
    if why_untested:
        status, text = Status.UNTESTED, f"Not tested: {why_untested}."
        if best:
            best += " That is a ranking and no evidence."
    elif is_found:
        status, text = Status.FOUND, found
    elif why_powerless:
        status, text = Status.CANNOT_SUCCEED, f"This test cannot succeed: {why_powerless}."
    else:
        status, text = Status.NOTHING, nothing
    if about:
        text = f"{about}: {text}"
    return Verdict(f"{text} {best}".strip(), status)
