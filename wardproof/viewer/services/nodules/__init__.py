"""What the viewer may load and save about lung nodules."""
