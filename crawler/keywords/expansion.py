"""Query expansion: a name, its synonyms, its kinds and its category, as people would type them.

WordNet lists many words that nobody searches for, or that mostly mean something else. So a query
holds the name itself, unless it is a common word with this one meaning.
"""

import math
from collections.abc import Iterable, Mapping

from crawler.keywords.senses import is_thing, kinds_of, senses_of
from crawler.keywords.wordnet import Nouns, Synset
from processing.text.words import name_stems, stem, stems, words

_SYNONYMS = 2
_UNATTESTED_KINDS = 3  # Kinds that neither WordNet's corpus nor the name's article mentions.
_ARTICLE_KINDS = 3
_ARTICLE_MENTIONS = 2
# The broader terms that people add to a name to say which sense they mean, by WordNet's lemma.
_CATEGORIES = {
    **{word: word for word in ("bird", "fish", "insect", "animal", "vegetable", "flower", "tree")},
    **{word: word for word in ("tool", "furniture", "weapon", "machine", "clothing", "jewelry")},
    "edible_fruit": "fruit",
    "musical_instrument": "instrument",
    "wheeled_vehicle": "vehicle",
    "home_appliance": "appliance",
    "lifting_device": "machine",
    "cutlery": "cutlery",
    "footwear": "footwear",
    "plaything": "toy",
}
# After these words, a name's pictures show something else: a toy dog, a wildcat, a sea chest.
_MISLEADING = frozenset(
    """toy model miniature false mock dummy artificial imitation wild sea true big great small
    little common domestic domesticated""".split()  # noqa: SIM905
)
_LIVING = ("animal", "plant")


def expand(
    wordnet: Nouns, name: str, sense: Synset, mentions: Mapping[str, int], limit: int
) -> list[str]:
    """At most `limit` queries, the name first, in the same order on every run.

    `mentions` counts phrases such as "rocking chair" in the Wikipedia article on this sense.
    """
    synonyms = [
        text
        for lemma in sense.lemmas()
        if (text := _as_named(wordnet, name, lemma) or _as_synonym(wordnet, lemma))
    ][:_SYNONYMS]
    attested, unattested = _kinds(wordnet, name, sense, mentions)
    from_article = [
        phrase
        for phrase, count in mentions.items()
        if count >= _ARTICLE_MENTIONS
        and " " in phrase
        and not senses_of(wordnet, phrase)  # If WordNet has it, it knows whether it is a kind.
        and not _MISLEADING.intersection(words(phrase))
    ][:_ARTICLE_KINDS]
    qualified = qualified_name(wordnet, name, sense)
    kinds = [*attested[:3], *from_article, *attested[3:], *unattested[:_UNATTESTED_KINDS]]
    return distinct([name, *qualified, *synonyms, *kinds])[:limit]


def category_of(sense: Synset) -> str | None:
    """The nearest everyday hypernym, such as "bird" or "tool"."""
    for broader in sense.closure(lambda narrower: sorted(narrower.hypernyms())):
        if category := _CATEGORIES.get(broader.lemma_names()[0]):
            return category
    return None


def distinct(queries: Iterable[str]) -> list[str]:
    """The first of each set of queries that differ only in word order, endings or spaces."""
    seen: set[object] = set()
    kept = []
    for query in queries:
        forms = {frozenset(name_stems(query)), "".join(words(query))}
        if not forms & seen:
            kept.append(query)
        seen |= forms
    return kept


def qualified_name(wordnet: Nouns, name: str, sense: Synset) -> list[str]:
    """The name and its category, as in "crane bird", if it also names a thing of another."""
    category = category_of(sense)
    rivals = {category_of(other) for other in senses_of(wordnet, name) if is_thing(other)}
    if category is None or category in name.lower() or not rivals - {category}:
        return []
    return [] if senses_of(wordnet, name + category) else [f"{name} {category}"]  # "grape fruit"


def _kinds(
    wordnet: Nouns, name: str, sense: Synset, mentions: Mapping[str, int]
) -> tuple[list[str], list[str]]:
    """Queries for the hyponyms that are seen in use, and for the others, each best first."""
    ranked: tuple[list[tuple[float, str]], list[tuple[float, str]]] = [], []
    kinds = kinds_of(sense)
    strays = [kind for kind in kinds if _is_stray(name, kind)]
    for kind in kinds:
        # A usage domain marks slang, trade names and slurs.
        if kind.usage_domains() or any(
            kind == stray or kind in kinds_of(stray) for stray in strays
        ):
            continue
        named = (_as_named(wordnet, name, lemma) for lemma in kind.lemmas())
        text = next(filter(None, named), None) or _as_variety(wordnet, name, kind)
        if text is None:
            continue
        in_article = mentions.get(text.lower(), 0)
        in_corpus = sum(lemma.count() for lemma in kind.lemmas() if _text(lemma) in text)
        if not (in_article or in_corpus or _is_self_explanatory(wordnet, text, kind)):
            continue
        familiarity = (
            math.log1p(in_article)
            + math.log1p(in_corpus)
            + 0.5 * math.log1p(len(kind.hyponyms()))
            + 0.5 * (sense in kind.hypernyms())
            + 0.2 * math.log1p(_uses(wordnet, words(text)[0]))
        )
        ranked[not (in_article or in_corpus)].append((-familiarity, text))
    attested, unattested = ([text for _, text in sorted(group)] for group in ranked)
    return attested, unattested


def _is_stray(name: str, kind: Synset) -> bool:
    """Whether a kind is set apart from the everyday thing, as wildcats are from cats."""
    modifier = _text(kind.lemmas()[0]).lower().removesuffix(name.lower()).strip()
    return modifier in ("wild", "false", "mock")


def _is_self_explanatory(wordnet: Nouns, text: str, kind: Synset) -> bool:
    """Whether a rare compound means what its words say, as "wine bottle" does and "grace cup" not.

    It does if its modifier is a word in use that recurs in its definition.
    """
    modifier, *head = text.split()
    usual_name = _text(kind.lemmas()[0])
    if not head or usual_name not in (text, modifier):
        return False
    is_in_use = modifier.endswith("ing") or _uses(wordnet, modifier.lower()) > 0
    return usual_name == modifier or (
        is_in_use and stem(modifier.lower()) in stems(kind.definition())
    )


def _as_named(wordnet: Nouns, name: str, lemma: Synset) -> str | None:
    """The lemma, if it is the name after one plain modifier, as in "claw hammer" or "armchair"."""
    text = _text(lemma)
    heads = {name.lower(), *map(str.lower, map(_text, _base_forms(wordnet, name)))}
    head = next((head for head in sorted(heads) if text.lower().endswith(head)), None)
    modifier = text[: -len(head)].strip() if head else ""
    if not modifier.isalpha() or len(modifier) < 3 or modifier.lower() in _MISLEADING:
        return None
    return text if _means_only(wordnet, lemma) else None


def _as_synonym(wordnet: Nouns, lemma: Synset) -> str | None:
    """The lemma, if it is a common word that seldom means anything else."""
    text = _text(lemma)
    return text if lemma.count() >= 2 and len(text) > 4 and _means_only(wordnet, lemma) else None


def _as_variety(wordnet: Nouns, name: str, kind: Synset) -> str | None:
    """A familiar breed or variety with the name after it, as in "terrier dog"."""
    lemma = kind.lemmas()[0]
    text = _text(lemma)
    is_familiar = len(kind.hyponyms()) >= 3 or (lemma.count() and text[0].isupper())
    if kind.lexname() in _LIVING and is_familiar and text.isalpha() and _means_only(wordnet, lemma):
        return None if name.lower() in text.lower() else f"{text} {name}"
    return None


def _means_only(wordnet: Nouns, lemma: Synset) -> bool:
    """Whether the word has one sense, or has this one in four fifths of its recorded uses."""
    others = [
        other for other in wordnet.lemmas(lemma.name(), "n") if other.synset() != lemma.synset()
    ]
    if not others:
        return True
    rivals = sum(other.count() + is_thing(other.synset()) for other in others)
    return lemma.count() >= 4 * max(rivals, 1) or not rivals


def _uses(wordnet: Nouns, word: str) -> int:
    return sum(lemma.count() for part in "na" for lemma in wordnet.lemmas(word, part))


def _base_forms(wordnet: Nouns, name: str) -> list[Synset]:
    return list(wordnet.lemmas(wordnet.morphy("_".join(name.lower().split()), "n") or "", "n"))


def _text(lemma: Synset) -> str:
    return str(lemma.name()).replace("_", " ")
