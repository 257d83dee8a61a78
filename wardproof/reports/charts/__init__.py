"""The report's charts, as SVG. Each function takes the series to draw."""
