"""The PDF and the terminal summary. They show the evaluation object, and compute no figure."""
