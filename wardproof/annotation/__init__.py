"""Where labels come from: definitions of sepsis, readers and radiology reports."""
