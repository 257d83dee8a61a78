"""Draft a mapping from an export, for an analyst to confirm."""
