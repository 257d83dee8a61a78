"""The version of wardproof."""

__version__ = "0.1.0"
