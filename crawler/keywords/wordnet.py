"""Find WordNet on this machine, or fetch it, and open its nouns."""

import io
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import nltk
from nltk.corpus.reader.wordnet import WordNetCorpusReader

DEBIAN_FOLDER = Path("/usr/share/wordnet")

# WordNet's lexicographer files that hold things with a shape, by number.
_KINDS = {5: "animal", 6: "artifact", 8: "body", 13: "food", 17: "object", 20: "plant"}

Synset = Any


class Nouns(WordNetCorpusReader):  # type: ignore[misc]
    """A WordNet reader for nouns alone, which is quicker, and needs only the files Debian ships."""

    _FILEMAP: ClassVar = {"n": "noun", "a": "adj"}  # The reader insists on adjectives.

    def __init__(self, root: object) -> None:
        with warnings.catch_warnings(action="ignore"):  # It warns that other languages are absent.
            super().__init__(root, None)

    def open(self, file: str) -> Any:
        if file == "lexnames":
            return io.StringIO("".join(f"{n} {_KINDS.get(n, 'other')} 1\n" for n in range(45)))
        return super().open(file)

    def map_wn(self, version: str = "") -> None:
        """The map to other languages' WordNets is not needed."""


def open_wordnet(*, download: bool, on_error: Callable[[str], None] | None = None) -> Nouns | None:
    """WordNet from NLTK's data or Debian's wordnet-base, or None if there is none.

    With `download`, NLTK fetches it if need be, and `on_error` is told why that failed.
    """
    for resource in ("corpora/wordnet/", "corpora/wordnet.zip/wordnet/"):
        with suppress(LookupError):
            return Nouns(nltk.data.find(resource))
    if (DEBIAN_FOLDER / "data.noun").exists():
        if str(DEBIAN_FOLDER) not in nltk.data.path:
            nltk.data.path.append(str(DEBIAN_FOLDER))  # NLTK reads only below its search path.
        return Nouns(str(DEBIAN_FOLDER))
    if not download:
        return None
    said = io.StringIO()
    if nltk.download("wordnet", quiet=True, print_error_to=said):
        return open_wordnet(download=False)
    if on_error:
        on_error(" ".join(said.getvalue().replace("[nltk_data]", "").split()))
    return None
