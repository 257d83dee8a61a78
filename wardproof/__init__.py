"""Validate a vendor's black-box clinical model on your own patients.

The names in `__all__` are the public Python API. Every module beneath is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from wardproof.schemas.errors import InputError, SetupError, WardproofError
from wardproof.version import __version__ as __version__

if TYPE_CHECKING:
    from wardproof.api import read_results, score, validate

__all__ = ["InputError", "SetupError", "WardproofError", "read_results", "score", "validate"]


def __getattr__(name: str) -> object:
    """Import the heavy libraries only when a function that needs them is asked for."""
    if name not in __all__:
        raise AttributeError(f"module 'wardproof' has no attribute {name!r}")
    return getattr(import_module("wardproof.api"), name)
