"""An agent's scores, its baselines and its off-policy estimates."""
