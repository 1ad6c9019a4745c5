"""How long work reports to whoever started it."""


class Progress:
    """Ignores everything. The command line overrides it to draw on a terminal."""

    def update(self, stage: str, done: int, total: int) -> None:
        """`total` is the present estimate, and may change."""

    def note(self, message: str) -> None:
        """Something that the user should read."""
