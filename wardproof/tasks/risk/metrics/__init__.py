"""A sepsis model's metrics and baselines, as pure functions of arrays."""
