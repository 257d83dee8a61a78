"""The types of CT scans, and of what is marked on them."""
