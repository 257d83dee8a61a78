"""From a raw export to de-identified events, and from those to hourly values."""
