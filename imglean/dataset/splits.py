"""Which split keeps a picture that came in several."""


def protection_of(split: str | None) -> int:
    """Higher for a split that must lose less: test, then any other held-out split, then train."""
    return {None: 0, "train": 1, "test": 3}.get(split, 2)
