"""What codes, units and words mean: the knowledge that every export is read with."""
