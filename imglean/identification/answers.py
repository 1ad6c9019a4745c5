"""What `identify` says of a picture."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Match:
    source: str
    score: float  # The log odds that it shows the same thing.
    voice: str  # The matcher that adds most to the score: words, boundaries or dinov2.
    id: str
    name: str
    title: str | None
    author: str | None
    licence: str | None
    points: list[list[float]]  # Verified: x and y in the query, then in this image.
    columns: dict[str, Any] = field(default_factory=dict)  # Its catalogue's own.


@dataclass(frozen=True)
class Identification:
    image: str
    name: str | None = None  # None is "no match".
    title: str | None = None
    creator: str | None = None
    confidence: float = 0.0  # The probability that the best guess is right, even if unnamed.
    lat: float | None = None  # The mean position of the matching view, and its tags.
    lon: float | None = None
    tags: list[str] = field(default_factory=list)
    matches: list[Match] = field(default_factory=list)  # Best first.
    drawing: str | None = None
    error: str | None = None
    columns: dict[str, Any] = field(default_factory=dict)  # The best match's own columns.

    def caption(self) -> str:
        """The title, creator and name, each once."""
        return ", ".join(dict.fromkeys(filter(None, (self.title, self.creator, self.name))))
