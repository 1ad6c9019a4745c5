"""WordNet's things and their broader terms, and a vocabulary of familiar words for things."""

import lzma
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import orjson

from processing.weights import FOLDER

LEXICON_FILE = "lexicon.json.xz"
_PLURALS = (("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe"), ("ice", "ouse"))


def plain(name: str) -> str:
    """A name as people would write it in a caption: `White_Tiger` becomes "white tiger"."""
    return " ".join(re.sub(r"_|(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower().split())


class Lexicon:
    """Senses are numbered. A word's main senses are those that go by it first."""

    def __init__(self) -> None:
        stored = orjson.loads(lzma.decompress((FOLDER / LEXICON_FILE).read_bytes()))
        self.vocabulary: dict[str, int | None] = stored["vocabulary"]
        self._names: list[str] = stored["senses"]
        self._lemmas: list[list[str]] = stored["lemmas"]
        self._broader: list[list[int]] = stored["broader"]
        self._senses: dict[str, list[int]] = defaultdict(list)
        for sense, lemmas in enumerate(self._lemmas):
            for lemma in lemmas:
                self._senses[lemma].append(sense)

    def base_form(self, text: str) -> str | None:
        """The text or its singular, as the lexicon lists it, if it does."""
        spellings = [text, text.replace("-", " ")]
        forms = [s.removesuffix(a) + b for s in spellings for a, b in _PLURALS if s.endswith(a)]
        forms = [*spellings, *forms]
        listed = (
            form for known in (self.vocabulary, self._senses) for form in forms if form in known
        )
        return next(listed, None)

    def senses(self, word: str) -> list[int]:
        own = self.vocabulary.get(word)
        return sorted({*self._senses.get(word, ()), *([] if own is None else [own])})

    def main_senses(self, word: str) -> list[int]:
        senses, own = self.senses(word), self.vocabulary.get(word)
        return [s for s in senses if self._lemmas[s][0] == word or s == own] or senses

    def sense_named(self, name: str) -> int | None:
        """The number of a sense that WordNet names as in `bat.n.01`."""
        word = plain(name.rpartition(".n.")[0])
        return next((s for s in self._senses.get(word, ()) if self._names[s] == name), None)

    def head(self, text: str) -> str | None:
        """The longest known ending of a phrase: "tiger" in "white tiger"."""
        words = text.split()
        endings = (self.base_form(" ".join(words[start:])) for start in range(1, len(words)))
        return next(filter(None, endings), None)

    def with_ancestors(self, senses: Iterable[int]) -> set[int]:
        found, level = set(), set(senses)
        while level:
            found |= level
            level = {broader for sense in level for broader in self._broader[sense]} - found
        return found


@cache
def load_lexicon() -> Lexicon:
    return Lexicon()
