"""The parts of the pages that are about sepsis agents."""
