"""A name as the user gave it, and the queries that were chosen for it."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["object", "creator", "place"]


@dataclass(frozen=True)
class Name:
    """Something to find pictures of."""

    text: str
    sense: str | None = None  # As WordNet names it, or words that describe it.
    keywords: tuple[str, ...] = ()  # If given, these are the only queries.
    kind: Kind = "object"
    position: tuple[float, float] | None = None  # Of a place, if Wikipedia is not to be asked.
    description: str | None = None  # What the name means, for the image-text model.
    exclusions: tuple[str, ...] = ()  # Things that do not count as it.
    examples: tuple[str, ...] = ()  # Files or folders of pictures that show it.


@dataclass(frozen=True)
class Queries:
    """How a name is searched for."""

    name: str
    sense: str | None  # As WordNet names it.
    definition: str | None
    queries: list[str]
    kind: Kind = "object"
    position: tuple[float, float] | None = None
    other_senses: dict[str, str] = field(default_factory=dict)  # Their definitions, by name.
    # Whether the queries after the first are related ones, which together get half of the limit.
    is_expanded: bool = False
    # The name's own Wikipedia article, and what it links to.
    article: str | None = None
    wikidata_item: str | None = None
    commons_category: str | None = None
