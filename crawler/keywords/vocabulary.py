"""Choose each name's sense and queries."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from cluster.errors import ImgleanError
from cluster.progress import Progress
from crawler.config import CrawlSettings
from crawler.keywords.names import Name, Queries
from crawler.providers.base import Hit
from processing.ranking.text import Mentions
from processing.text.words import name_stems, stems

if TYPE_CHECKING:
    from crawler.keywords.wordnet import Nouns, Synset

_LONGEST_DESCRIPTION = 4  # Words. Search engines want every word of a query to match.


class Vocabulary:
    """The senses of a crawl's names. A wrongly pinned one is an error as soon as this is made.

    NLTK takes a second to import, so the modules that need it are imported on use.
    """

    def __init__(self, names: Sequence[Name], settings: CrawlSettings, progress: Progress) -> None:
        self._limit = settings.keywords
        self._senses: dict[str, Synset] = {}
        self._guessed: set[str] = set()  # The names whose sense only just came first.
        self._wordnet: Nouns
        expands = settings.keywords > 1 and settings.language == "en"
        names = [name for name in names if name.kind == "object"]
        wanted = [name for name in names if not name.keywords and (expands or name.sense)]
        if not wanted:
            return
        from crawler.keywords.senses import is_clear_choice, meant_sense

        try:
            self._wordnet = load_wordnet(settings)
        except ImgleanError as missing:
            if any(name.sense for name in wanted):
                raise
            progress.note(f"{missing} Names are searched as typed.")
            return
        for name in wanted:
            if sense := meant_sense(self._wordnet, name.text, name.sense, name.description):
                self._senses[name.text] = sense
                is_stated = name.sense or name.description
                if not (is_stated or is_clear_choice(self._wordnet, name.text)):
                    self._guessed.add(name.text)
        if self._guessed:
            listed = ", ".join(sorted(self._guessed)[:10])
            progress.note(
                f"Names with more than one everyday meaning: {len(self._guessed):,} ({listed}). "
                "They get fewer queries until you pin a sense, as --dry-run explains."
            )

    def article_titles(self, name: Name) -> list[str]:
        """The Wikipedia titles to try in turn, such as "crane" and "crane (bird)"."""
        if name.kind != "object" or name.keywords or self._limit == 1:
            return []
        category = None if name.text in self._guessed else self._category(name)
        return [name.text, *([f"{name.text} ({category})"] if category else [])]

    def is_own_article(self, name: Name, hit: Hit) -> bool:
        """Whether the article under one of those titles is about the sense that is meant."""
        opening = hit["article"]["opening"]
        if sense := self._senses.get(name.text):
            from crawler.keywords.topics import opening_fits

            return opening_fits(self._wordnet, name.text, sense, opening)
        clues = set(stems(name.description or "")) - set(stems(name.text))
        return not clues or not clues.isdisjoint(opening)

    def is_on_topic(self, queries: Queries, hit: Hit) -> bool:
        """Whether an article that a search found is about the name.

        With no sense to go by, the title must hold the name. For a creator or a place, the opening
        may hold it instead, as that of an article on one of their works does.
        """
        title, opening = hit.get("title"), hit.get("opening", "")
        if title is None or title == queries.article:
            return True
        is_settled = queries.article or queries.name not in self._guessed
        if is_settled and (sense := self._senses.get(queries.name)):
            from crawler.keywords.topics import result_fits

            return result_fits(self._wordnet, queries.name, sense, title, opening)
        if queries.kind == "object" and title.endswith(")") and title not in queries.queries:
            return False  # "Hammer (film)"
        mentions = Mentions(queries.name, queries.queries)
        # The first sentence of a name's own article holds it, even where the title is a synonym.
        return mentions(title) or mentions(opening[: 400 if queries.kind != "object" else 60])

    def queries(self, name: Name, article: Hit | None = None) -> Queries:
        """A name's queries, with what its own Wikipedia article adds to them."""
        if name.kind != "object" or name.keywords:
            usual = [f"{name.text} sculpture", name.text] if name.kind == "creator" else [name.text]
            texts = list(name.keywords or usual[-self._limit :])
            return Queries(name.text, None, None, texts, name.kind, name.position)
        article = article or {}
        queries = Queries(
            name.text,
            None,
            None,
            [name.text],
            is_expanded=True,
            article=article.get("title"),
            wikidata_item=article.get("item"),
            commons_category=article.get("category"),
        )
        if sense := self._senses.get(name.text):
            queries = self._expanded(queries, name, sense, article)
        if self._limit > 1 and (described := _description_query(name)):
            queries = replace(queries, queries=[described, *queries.queries])
        first, *others = dict.fromkeys(queries.queries)
        others = [text for text in others if text == name.text or not _is_excluded(text, name)]
        return replace(queries, queries=[first, *others][: self._limit])

    def _expanded(self, queries: Queries, name: Name, sense: "Synset", article: Hit) -> Queries:
        from crawler.keywords.expansion import expand, qualified_name
        from crawler.keywords.senses import everyday_sense, is_thing, senses_of

        mentions = article.get("article", {}).get("phrases", {})
        texts = expand(self._wordnet, name.text, sense, mentions, self._limit)
        if name.text in self._guessed and not article:  # Kinds of a wrong sense are all wrong.
            texts = [name.text, *qualified_name(self._wordnet, name.text, sense)]
        # The bare name mostly finds its everyday sense, so for another one it takes second place.
        if sense != everyday_sense(self._wordnet, name.text):
            texts[:2] = reversed(texts[:2]) if self._category(name) else texts[:2]
        others = [other for other in senses_of(self._wordnet, name.text) if other != sense]
        return replace(
            queries,
            sense=sense.name(),
            definition=sense.definition(),
            queries=texts,
            other_senses={other.name(): other.definition() for other in others if is_thing(other)},
        )

    def _category(self, name: Name) -> str | None:
        if name.text not in self._senses:
            return None
        from crawler.keywords.expansion import category_of

        return category_of(self._senses[name.text])


def load_wordnet(settings: CrawlSettings) -> "Nouns":
    """WordNet, downloaded if the settings allow. Raises `ImgleanError` with the way to get it."""
    from crawler.keywords.wordnet import open_wordnet

    errors: list[str] = []
    if wordnet := open_wordnet(download=settings.download_wordnet, on_error=errors.append):
        return wordnet
    why = f", and its download failed: {errors[0].rstrip('.')}" if errors else ""
    raise ImgleanError(
        f"WordNet was not found{why}. Run `python -m nltk.downloader wordnet`, or install your "
        "system's wordnet-base package."
    )


def _description_query(name: Name) -> str | None:
    """A short description as a query, with the name in it."""
    words = [
        word for word in (name.description or "").split() if word.lower() not in ("a", "an", "the")
    ]
    text = " ".join(words).strip(".")
    if not text or len(words) > _LONGEST_DESCRIPTION or name_stems(text) == name_stems(name.text):
        return None
    return text if Mentions(name.text)(text) else f"{name.text} {text}"


def _is_excluded(query: str, name: Name) -> bool:
    return any(Mentions(exclusion)(query) for exclusion in name.exclusions)
