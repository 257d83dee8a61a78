"""Feed stays to an agent's container, and collect its actions. No label comes here."""
