"""How a use case tells its caller what it is doing."""


class Progress:
    """Hears how the work is going. This one keeps it to itself."""

    def say(self, message: str) -> None:
        """Note a step or a warning."""

    def shards(self, vendor: str, done: int, total: int) -> None:
        """Note how far a vendor's run has come."""
