"""What the viewer may do. Each function checks who asks, so that no page has to."""
