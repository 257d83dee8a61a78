"""Feed scans to a detector's container, and read its marks. No label comes here."""
