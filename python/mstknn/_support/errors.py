"""The exceptions that users see, and the import of optional dependencies."""

import importlib
from types import ModuleType

from mstknn._support.spelling import mentioned


class InputError(ValueError):
    """A mistake that the user can put right. The message says where it is and what to do.

    Examples
    --------
    >>> try:
    ...     mstknn.datasets.demo(samples=2)
    ... except mstknn.InputError as error:
    ...     print(error.parameters)
    ['samples']
    """

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters that the message speaks of."""
        return mentioned(str(self))


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module}, which is not installed. "
            f'In your copy of mstknn, run: pip install ".[{extra}]"'
        ) from error
