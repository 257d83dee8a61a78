"""The report's sections, each a function from the evaluation to blocks."""
