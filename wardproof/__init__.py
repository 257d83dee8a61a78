"""Validate a vendor's black-box clinical model on your own patients.

The names in `__all__` are the public Python API. Every module beneath is internal.
"""

from wardproof.schemas.errors import InputError, SetupError, WardproofError

__version__ = "0.1.0"
__all__ = ["InputError", "SetupError", "WardproofError", "__version__"]
