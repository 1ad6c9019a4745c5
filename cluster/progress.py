"""How long work reports to whoever started it."""


class Progress:
    """Ignores everything. The command line overrides it to draw on a terminal."""

    def update(self, stage: str, done: int, total: int) -> None:
        """Report how far a stage has come. `total` is the present estimate, and may change."""

    def note(self, message: str) -> None:
        """Show a message that the user should read."""
