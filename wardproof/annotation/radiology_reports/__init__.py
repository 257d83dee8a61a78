"""Search and label radiology reports, to choose which studies to read."""
