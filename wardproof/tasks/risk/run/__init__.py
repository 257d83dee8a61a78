"""Feed stays to a model's container, and collect its risks. No label comes here."""
