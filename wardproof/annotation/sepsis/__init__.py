"""The definitions of sepsis, which derive labels from a stay's events."""
