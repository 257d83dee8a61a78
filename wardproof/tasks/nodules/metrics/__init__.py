"""Match a detector's marks to nodules, and measure how well it finds them."""
