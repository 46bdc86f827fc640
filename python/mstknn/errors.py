"""The exceptions that users see, and the import of optional dependencies."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """A mistake that the user can put right. The message says where it is and what to do."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module}, which is not installed. "
            f'In your copy of mstknn, run: pip install ".[{extra}]"'
        ) from error
