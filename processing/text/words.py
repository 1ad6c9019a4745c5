"""Break text into words and stems, so that `redPanda_01.jpg` matches "red pandas"."""

import re
import unicodedata
from functools import lru_cache

import snowballstemmer

STOP_WORDS = frozenset(
    """a about after all also an and another any are as at be because been before being between
    both but by can could did do does each either for from had has have he her here his how i if in
    into is it its like many may more most much my no nor not of on one only or other our over same
    she should since so some such than that the their them then there these they this those through
    to too two under up upon us very was we were what when where whether which while who whose why
    will with within without would you your""".split()  # noqa: SIM905
)
# The only words that a name can do without. Other stop words count in one, as in "watering can".
_CONNECTIVES = frozenset("a an and at by for from in of on or the to with".split())  # noqa: SIM905

_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENTS = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"[^\W\d_]+|\d+")


def words(text: str) -> list[str]:
    """Lower-case words without accents, in order."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return _WORD.findall(_CAMEL_CASE.sub(" ", text).casefold())


def stems(text: str) -> list[str]:
    """The stems of the words that carry meaning in prose, in order."""
    return [stem(word) for word in words(text) if word not in STOP_WORDS]


def name_stems(name: str) -> list[str]:
    """The stems of a name's words, in order, without its articles and prepositions."""
    found = words(name)
    return [stem(word) for word in [word for word in found if word not in _CONNECTIVES] or found]


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    """The Snowball (Porter 2) stem of an English word."""
    return word if word.isdigit() else str(snowballstemmer.stemmer("english").stemWord(word))
