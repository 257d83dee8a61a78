"""Confined programs that exchange messages or files. Nothing here knows what those mean."""
