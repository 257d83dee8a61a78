"""What crosses a boundary: contracts, arrays, the evaluation object and errors."""
