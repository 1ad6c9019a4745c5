"""Turn the senses, descriptions and examples of a names file into what a run stores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from cluster.errors import ImgleanError, InputError
from cluster.store import Store
from crawler.keywords.names import Name
from imglean.dataset.meanings import Meaning, record_meanings, store_example
from imglean.inputs.names import checked_names, read_names
from imglean.inputs.pictures import picture_files
from imglean.paths import Location
from processing.reasons import Refusal

Names = Location | Iterable[Name]  # A names file, or its contents.

_MAX_EXAMPLES, _MAX_EXCLUSIONS = 200, 50
_EXAMPLE_SIDE = 320


@dataclass(frozen=True)
class GivenMeanings:
    """Meanings that have been checked in full, so that a wrong one stops a command at once."""

    meanings: dict[str, Meaning]
    examples: dict[str, list[bytes]]

    def record(self, store: Store) -> None:
        keys = {
            name: [store_example(store, jpeg) for jpeg in jpegs]
            for name, jpegs in self.examples.items()
        }
        record_meanings(
            store,
            {
                name: replace(meaning, examples=keys[name])
                for name, meaning in self.meanings.items()
            },
        )


def given_meanings(names: Names | None, *, download_wordnet: bool) -> GivenMeanings:
    """A name that is given with no meaning loses its earlier one."""
    given = list(read_names(Path(names)) if isinstance(names, str | PathLike) else names or ())
    checked = checked_names(given) if given else []
    wordnet = _wordnet(download_wordnet) if any(name.sense for name in checked) else None
    return GivenMeanings(
        {name.text: _meaning(name, wordnet) for name in checked},
        {name.text: _examples(name) for name in checked},
    )


def with_meanings(names: Sequence[Name]) -> list[Name]:
    return [n for n in names if n.sense or n.description or n.exclusions or n.examples]


def _wordnet(download: bool) -> Any:
    from crawler.keywords.wordnet import open_wordnet

    if (wordnet := open_wordnet(download=download)) is None:
        raise ImgleanError(
            "A `sense` needs WordNet, which was not found. Run "
            "`python -m nltk.downloader wordnet`, or give a `description` in its place."
        )
    return wordnet


def _meaning(name: Name, wordnet: Any) -> Meaning:
    if len(name.exclusions) > _MAX_EXCLUSIONS:
        raise InputError(f"{name.text!r} has over {_MAX_EXCLUSIONS} things that do not count.")
    meaning = Meaning(name.description, list(name.exclusions))
    if not name.sense:
        return meaning
    from crawler.keywords.senses import is_thing, pinned_sense, senses_of

    if name.keywords and not senses_of(wordnet, name.text):  # WordNet lacks it.
        return replace(meaning, description=name.description or name.sense)
    sense = pinned_sense(wordnet, name.text, name.sense)
    # An electric chair is a chair, so neither of those senses excludes the other.
    others = [
        other
        for other in senses_of(wordnet, name.text)
        if is_thing(other) and not {sense, other} & set(sense.lowest_common_hypernyms(other))
    ]
    return replace(
        meaning,
        sense=sense.name(),
        definition=sense.definition(),
        other_definitions=[other.definition() for other in others],
    )


def example_jpeg(data: bytes) -> bytes:
    """Make the small copy that a run keeps of an example. Raises `Refusal`."""
    from processing.images.decoding import decode, encode_jpeg

    return encode_jpeg(decode(data, _EXAMPLE_SIDE).rgb, 92)


def _examples(name: Name) -> list[bytes]:
    if not name.examples:
        return []
    if len(files := picture_files(name.examples)) > _MAX_EXAMPLES:
        raise InputError(f"{name.text!r} has {len(files):,} examples. The most is {_MAX_EXAMPLES}.")
    jpegs = []
    for file in files:
        try:
            jpegs.append(example_jpeg(file.read()))
        except Refusal as refusal:
            raise InputError(f"{file.text}, an example of {name.text!r}: {refusal}") from None
    return jpegs
