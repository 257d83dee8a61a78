"""Metrics that every task shares, as pure functions on arrays.

An undefined metric is NaN here, and null once it leaves.
"""
