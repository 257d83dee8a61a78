"""An agent's plan, actions, metrics, evaluation and standard result."""
