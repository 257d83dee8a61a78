"""What the viewer may load and save about sepsis models."""
