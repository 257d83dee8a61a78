"""Radiologists' reads of scans, and their consensus."""
