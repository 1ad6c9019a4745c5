"""What the user has said that each name means. Changing it embeds no picture again."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import TypeAdapter, ValidationError

from cluster.errors import DamageError
from cluster.store import Store

MEANINGS = "meanings.json"
EXAMPLES = "examples"


@dataclass(frozen=True)
class Meaning:
    description: str | None = None
    exclusions: list[str] = field(default_factory=list)  # Things that do not count.
    examples: list[str] = field(default_factory=list)  # The keys of small copies of pictures.
    sense: str | None = None  # A pinned sense, as WordNet names it,
    definition: str | None = None  # its definition,
    other_definitions: list[str] = field(default_factory=list)  # and those of the other senses.


def read_meanings(store: Store) -> dict[str, Meaning]:
    """The meaning of each name that has one. Raises `DamageError`."""
    try:
        return TypeAdapter(dict[str, Meaning]).validate_python(store.read_json(MEANINGS, {}))
    except ValidationError:
        problem = "is damaged (it does not map names to meanings)"
        raise DamageError(store.location, MEANINGS, problem) from None


def record_meanings(store: Store, meanings: Mapping[str, Meaning]) -> None:
    """Replace the meanings of some names. An empty `Meaning()` takes an earlier one back."""
    earlier = read_meanings(store)
    merged = {name: new for name, new in (earlier | dict(meanings)).items() if new != Meaning()}
    if merged != earlier:
        store.write_json(MEANINGS, merged)
        used = {key for meaning in merged.values() for key in meaning.examples}
        store.delete(store.list(EXAMPLES).keys() - used)


def store_example(store: Store, jpeg: bytes) -> str:
    """Keep an example picture in the run, and give its key."""
    store.write(key := example_key(jpeg), jpeg)
    return key


def example_key(jpeg: bytes) -> str:
    return f"{EXAMPLES}/{hashlib.sha256(jpeg).hexdigest()[:24]}.jpg"
