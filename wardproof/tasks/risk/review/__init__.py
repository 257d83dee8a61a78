"""Clinicians' reads of ICU stays: the sample, the answers and their consensus."""
