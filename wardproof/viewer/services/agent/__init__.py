"""What the viewer may load about sepsis agents."""
