"""A sepsis model's plan, metrics, evaluation and standard result."""
