"""The formats that vendors write, and the standard one that every run ends in."""
