"""Import, store and load what a workspace holds: cohorts, label sets, runs and rounds."""
