"""Pure functions on arrays. An undefined figure is NaN here, and null once it leaves."""
