"""Models that score a patient's risk over time. A manifest calls this task `sepsis`."""
