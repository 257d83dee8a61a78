"""Run a vendor's image in a sandbox, under its contract, and collect its answers."""
