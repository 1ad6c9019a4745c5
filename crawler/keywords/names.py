"""From the names that a user gave to their senses and queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from cluster.errors import ImgleanError
from cluster.progress import Progress
from crawler.config import CrawlSettings
from crawler.keywords.articles import Article

if TYPE_CHECKING:
    from crawler.keywords.wordnet import Synset

Kind = Literal["object", "creator", "place"]

_NO_WORDNET = "WordNet was not found. Run `python -m nltk.downloader wordnet` to get it."


@dataclass(frozen=True)
class Name:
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
    name: str
    sense: str | None
    definition: str | None
    queries: list[str]
    kind: Kind = "object"
    position: tuple[float, float] | None = None


class Vocabulary:
    """Checks every pinned sense when it is made, so that a wrong one stops a crawl at once."""

    def __init__(self, names: Sequence[Name], settings: CrawlSettings, progress: Progress) -> None:
        self._limit = settings.keywords
        self._senses: dict[str, Synset] = {}
        expands = settings.keywords > 1 and settings.language == "en"
        names = [name for name in names if name.kind == "object"]
        wanted = [name for name in names if not name.keywords and (expands or name.sense)]
        if not wanted:
            return
        # NLTK takes a second to import.
        from crawler.keywords.senses import everyday_sense, pinned_sense
        from crawler.keywords.wordnet import open_wordnet

        self._wordnet = wordnet = open_wordnet(download=settings.download_wordnet)
        if wordnet is None:
            if any(name.sense for name in wanted):
                raise ImgleanError(_NO_WORDNET)
            progress.note(f"{_NO_WORDNET} Names are searched as typed.")
            return
        for name in wanted:
            if name.sense:
                self._senses[name.text] = pinned_sense(wordnet, name.text, name.sense)
            elif sense := everyday_sense(wordnet, name.text):
                self._senses[name.text] = sense

    def can_expand(self, name: Name) -> bool:
        return name.text in self._senses

    def queries(self, name: Name, article: Article | None) -> Queries:
        if not self.can_expand(name):
            usual = [f"{name.text} sculpture", name.text] if name.kind == "creator" else [name.text]
            queries = list(name.keywords or usual[-self._limit :])
            return Queries(name.text, None, None, queries, name.kind, name.position)
        from crawler.keywords.expansion import expand

        assert self._wordnet
        sense = self._senses[name.text]
        queries = expand(self._wordnet, name.text, sense, article, self._limit)
        return Queries(name.text, sense.name(), sense.definition(), queries)
