"""A work's title from the captions of its photos: keywords by tf-idf, then the whole phrase."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from processing.retrieval.naming.cleaning import Token, word_runs
from processing.text.words import STOP_WORDS

_MAX_WORDS = 9
_ARTICLES = {"the", "a", "an", "le", "la", "les", "el", "il", "der", "die", "das"}
_NUMBERS = {"one", "two", "three"}  # Stop words elsewhere, but they begin many titles.
_PLACING = {"at", "in", "near", "outside", "inside", "from", "to", "visiting"}
_SMALL = (STOP_WORDS - _NUMBERS) | _ARTICLES | _PLACING | {"de", "du", "del", "et"}
# What people say about any sculpture. A large collection shows this by itself, and a small cannot.
_ABOUT_ANY = frozenset(
    """art artist artwork bronze called close copy detail entitled exhibit exhibition famous
    gallery garden gardens granite image marble museum park photo photograph picture sculptor
    sculpture sculptures statue steel stone titled view work""".split()  # noqa: SIM905
)

Phrase = tuple[str, ...]


@dataclass(frozen=True)
class WordCounts:
    """In how many of a collection's captions each word occurs. Rare words may be left out."""

    captions: int
    counts: Mapping[str, int]

    @classmethod
    def of(cls, captions: Sequence[str]) -> "WordCounts":
        found = Counter(
            key for it in captions for key in {t.key for run in word_runs(it) for t in run}
        )
        return cls(len(captions), {key: n for key, n in found.most_common(20_000) if n > 1})

    def idf(self, key: str, own: int) -> float:
        """`own` of its occurrences are in the matches, which say nothing against it."""
        if key in _SMALL or key.isdigit():
            return 0
        others = max(self.counts.get(key, 0) - own, 0)
        rarity = math.log((self.captions + 200) / (others + 1 + self.captions / 300))
        return rarity * (0.15 if key in _ABOUT_ANY else 1)


@dataclass
class _Uses:
    by_caption: dict[int, float] = field(default_factory=dict)
    spellings: Counter[str] = field(default_factory=Counter)


def keywords(captions: Sequence[str], creator: str | None, counts: WordCounts) -> list[str]:
    found = _frequencies(word_runs(it, creator) for it in captions)
    ranked = sorted(found, key=lambda key: -found[key] * counts.idf(key, found[key]))
    return [key for key in ranked if counts.idf(key, found[key]) > 0]


def title_of(captions: Sequence[str], creator: str | None, counts: WordCounts) -> str | None:
    """`captions` has all the text of each matching photo."""
    cleaned = [word_runs(it, creator) for it in captions]
    found, uses = _frequencies(cleaned), defaultdict[Phrase, _Uses](_Uses)
    for number, runs in enumerate(cleaned):
        for tokens, fit in (it for run in runs for it in _phrases(run)):
            use = uses[tuple(it.key for it in tokens)]
            use.by_caption[number] = max(use.by_caption.get(number, 0), fit)
            use.spellings[" ".join(it.text for it in tokens)] += 1

    placed = {key for runs in cleaned for run in runs for key in _place_words(run)}

    def merit(phrase: Phrase) -> float:
        rarities = sorted((counts.idf(it, found[it]) for it in set(phrase)), reverse=True)
        weight = rarities[0] + 0.25 * sum(rarities[1:3])
        # Words that most captions do without are comment, and not title.
        support = len(uses[phrase].by_caption)
        whole = min(support / found[it] for it in phrase if it not in _SMALL) ** 0.5
        weight *= 0.35 if phrase[0] in placed else 1
        return weight * whole * sum(uses[phrase].by_caption.values()) * support**0.3

    best = max(uses, key=merit, default=None)
    if best is None or merit(best) < 0.5:
        return None
    # What nearly always follows it belongs to it, as in "Bird in Space".
    least = max(2, 0.6 * len(uses[best].by_caption))
    longer = [it for it in uses if it[: len(best)] == best and len(uses[it].by_caption) >= least]
    best = max((it for it in longer if _may_continue(it[len(best) :])), key=len, default=best)
    title = _spelling(uses[best].spellings)
    articles = Counter(
        run[at].text
        for runs in cleaned
        for run in runs
        for at in range(len(run))
        if run[at].key in _ARTICLES
        and tuple(it.key for it in run[at + 1 : at + 1 + len(best)]) == best
    )
    # An article belongs to the title if it is usual, or is written with a capital.
    for article, count in Counter(it.title() for it in articles.elements()).most_common(1):
        if (count + articles[article]) / uses[best].spellings.total() > 0.75:
            return f"{article} {title}"
    return title


def _may_continue(words: Phrase) -> bool:
    is_place = (_PLACING - {"in"}) & set(words) or "in" in words[1:] or words[:2] == ("in", "the")
    return not is_place and (not words or words[0] in _SMALL)


def _place_words(run: list[Token]) -> Iterator[str]:
    """The first word that is not small after each "at", "near" and the like."""
    for at, token in enumerate(run):
        if token.key in _PLACING - {"to", "in", "from"}:
            yield next((it.key for it in run[at + 1 :] if it.key not in _SMALL), "")


def _frequencies(cleaned: Iterable[list[list[Token]]]) -> Counter[str]:
    return Counter(
        key for runs in cleaned for key in dict.fromkeys(t.key for run in runs for t in run)
    )


def _phrases(run: list[Token]) -> Iterator[tuple[list[Token], float]]:
    """Each stretch that could be a title, and how much it looks like one where it stands."""

    def is_edge(at: int, step: int) -> float:
        """Whether a phrase would end before `at`, going in the direction of `step`."""
        while step < 0 <= at and run[at].key in _ARTICLES:
            at -= 1
        if not 0 <= at < len(run):
            return 1
        beyond = at
        while 0 <= beyond < len(run) and run[beyond].key in _SMALL - _PLACING:
            beyond += step
        goes_on = 0 <= beyond < len(run) and run[beyond].text[0].isupper()
        if goes_on and run[beyond].key not in _PLACING | _ABOUT_ANY:
            return 0.3 if beyond == at else 0.5
        return (
            0.8 if run[at].key in _SMALL | _ABOUT_ANY or run[at - step].text[0].isupper() else 0.4
        )

    is_place = False
    for start, first in enumerate(run):
        is_place |= first.key in _PLACING
        for end in range(start + 1, min(start + _MAX_WORDS, len(run)) + 1):
            tokens = run[start:end]
            if first.key in _SMALL or tokens[-1].key in _SMALL:
                continue
            fit = is_edge(start - 1, -1) * is_edge(end, 1) * (0.3 if is_place else 1)
            fit *= 0.6 ** sum(it.key in _PLACING | _ABOUT_ANY for it in tokens)
            in_lower_case = sum(it.text.islower() and it.key not in _SMALL for it in tokens)
            fit *= (0.9 if all(it.text.islower() for it in run) else 0.6) ** in_lower_case
            yield tokens, fit


def _spelling(spellings: Counter[str]) -> str:
    """The usual one, though a careful one counts for more than one all in a single case."""
    best = max(
        spellings, key=lambda it: spellings[it] * (0.1 if it.islower() or it.isupper() else 1)
    )
    if not (best.islower() or (best.isupper() and len(best) > 4)):
        return best
    return " ".join(it if it in _SMALL else it[0].upper() + it[1:] for it in best.lower().split())
