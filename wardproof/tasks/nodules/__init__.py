"""Detectors that mark lung nodules on chest CT."""
