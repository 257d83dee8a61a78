"""The parts of the pages that are about lung nodules."""
