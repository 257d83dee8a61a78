"""Read, check and write cohorts."""
