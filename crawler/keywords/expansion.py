"""The queries for a name: itself, its synonyms, its kinds, and its broader term."""

import math

from crawler.keywords.articles import Article
from crawler.keywords.senses import description_of, everyday_sense, kinds_of, senses_of
from crawler.keywords.wordnet import Nouns, Synset
from processing.text.words import stems

_SYNONYMS = 2
_FROM_WIKIPEDIA = 3


def expand(
    wordnet: Nouns, name: str, sense: Synset, article: Article | None, limit: int
) -> list[str]:
    """At most `limit` queries, most promising first, in the same order on every run."""
    mentions = article["phrases"] if article and _is_about(wordnet, name, sense, article) else {}
    name_stems = set(stems(name))

    def query(lemma: str, of: Synset) -> str:
        """A word that mostly means something else gets the name beside it."""
        text = lemma.replace("_", " ")
        is_clear = len(senses_of(wordnet, text)) == 1 or (
            " " in text and everyday_sense(wordnet, text) == of
        )
        has_name = name_stems <= set(stems(text)) or text.lower().endswith(name.lower())
        return text if is_clear or has_name else f"{text} {name}"

    def best_query(kind: Synset) -> str:
        named = [lemma for lemma in kind.lemma_names() if name_stems < set(stems(lemma))]
        return query((named or kind.lemma_names())[0], kind)

    def familiarity(kind: Synset) -> float:
        return (
            math.log1p(mentions.get(best_query(kind).lower(), 0))
            + math.log1p(sum(lemma.count() for lemma in kind.lemmas()))
            + 0.5 * math.log1p(len(kind.hyponyms()))
            + 0.5 * (sense in kind.hypernyms())
            + 0.4 * (name.lower() in " ".join(kind.lemma_names()).lower())
        )

    synonyms = [query(lemma, sense) for lemma in sense.lemma_names()]
    synonyms = [text for text in synonyms if set(stems(text)) != name_stems][:_SYNONYMS]
    broader = [kind.lemma_names()[0].replace("_", " ") for kind in sorted(sense.hypernyms())[:1]]
    broader = [f"{name} {text}" for text in broader if not name_stems <= set(stems(text))]
    # A usage domain marks slang, trade names and slurs.
    kinds = [kind for kind in kinds_of(sense) if not kind.usage_domains()]
    narrower = [best_query(kind) for kind in sorted(kinds, key=familiarity, reverse=True)]
    written = [
        phrase
        for phrase, count in mentions.items()
        if count >= 2 and not senses_of(wordnet, phrase)  # WordNet knows if it is a kind or not.
    ][:_FROM_WIKIPEDIA]

    unique: dict[frozenset[str], str] = {}
    for text in [name, *synonyms, *narrower[:3], *broader, *written, *narrower[3:]]:
        unique.setdefault(frozenset(stems(text)), text)
    return list(unique.values())[:limit]


def _is_about(wordnet: Nouns, name: str, sense: Synset, article: Article) -> bool:
    """Whether the article's opening fits this sense best: "Glass" is about the material."""
    opening = set(article["opening"]) - set(stems(name))

    def overlap(other: Synset) -> int:
        return len(opening & description_of(other, 3))

    return overlap(sense) >= max(map(overlap, senses_of(wordnet, name)), default=0)
