"""One folder for each job that models do. registry.py and runners.py find them by name."""
