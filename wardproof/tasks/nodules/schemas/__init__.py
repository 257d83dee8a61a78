"""A detector's plan, metrics, evaluation and standard result."""
