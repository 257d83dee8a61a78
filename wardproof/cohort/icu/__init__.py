"""Cohorts of ICU stays."""
