"""Radiologists' marks on CT scans: the form, LIDC XML, and grouping marks into nodules."""
