"""Find many phrases at once in many texts, as whole words, in time linear in the texts.

Texts come as Arrow holds them: UTF-8 bytes, and the offset at which each starts. Letter case and
accents do not count. Each word is hashed as it is read, and a phrase is a path in a trie of such
hashes. They have 60 random bits, so a false match is not to be expected in billions of texts.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from processing.arrays import Flags, Integers
from processing.compiling import compiled
from processing.text.words import STOP_WORDS

# What a character does. One of a script that has no spaces is a word by itself.
_SPACE, _PAUSE, _LETTER, _DIGIT, _SYLLABLE, _ACCENT = range(6)
_DOUBLED = 8  # A character's entry has its kind, this flag, and then 60 random bits.
_TABLE_SIZE = 0x10000
_IDEOGRAPHS, _ACCENTS = range(0x3400, 0xA000), re.compile("[\u0300-\u036f]")
_UNSPACED = ((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x9FFF))
_JOIN = 0x1E3779B97F4A7C15
# What a node of the trie is.
_CONTINUES, _STOP_WORD, _PREPOSITION = 1, 2, 4
# What follows one of these is not a caption's subject. "A photo of a cat" is about the cat.
_PREPOSITIONS = "at behind beside by for from in inside into near on over to under with without"
_IRREGULAR = {
    "child": "children", "foot": "feet", "goose": "geese", "mouse": "mice", "ox": "oxen",
    "person": "people", "tooth": "teeth", "cactus": "cacti", "fungus": "fungi",
}  # fmt: skip


class Phrase(NamedTuple):
    text: str
    owner: int  # A number from 0, such as that of the name which it stands for.
    excludes: bool = False  # A text that holds it is no match for the owner.


class Matches(NamedTuple):
    """One entry for each text and owner that match, in the order of the texts."""

    texts: Integers
    owners: Integers
    phrases: Integers  # The place of the phrase in the list that was given.
    lengths: Integers  # The text's words, less the phrase's.
    is_modifier: Flags  # Another word follows at once, as in "chair cover".
    is_aside: Flags  # A preposition comes earlier, as in "cushion for a chair".


class PhraseIndex:
    """Finds phrases, with their last word in the singular or the plural."""

    def __init__(self, phrases: Sequence[Phrase]) -> None:
        forms = [
            (form, number) for number, (text, *_) in enumerate(phrases) for form in _forms(text)
        ]
        marked = sorted(STOP_WORDS | set(_PREPOSITIONS.split()))
        keys, ends = _prefix_keys(*_packed([*(form for form, _ in forms), *marked]), _characters())
        self._keys, nodes = np.unique(keys, return_inverse=True)
        self._slots = _hash_table(self._keys)
        has_words = np.diff(ends, prepend=0) > 0
        last, is_inner = nodes[ends - 1], np.ones(len(keys), bool)
        is_inner[ends[has_words] - 1] = False
        self._flags = np.zeros(len(self._keys) + 1, np.uint8)  # The last are of node -1, for none.
        self._flags[nodes[is_inner]] = _CONTINUES
        for word, node in zip(marked, last[len(forms) :], strict=True):
            self._flags[node] |= _STOP_WORD | _PREPOSITION * (word in _PREPOSITIONS.split())
        # The phrases that end at each node, as a compressed sparse row.
        ending = last[: len(forms)][has_words[: len(forms)]]
        numbers = np.array([number for _, number in forms], np.int32)[has_words[: len(forms)]]
        order = np.argsort(ending, kind="stable")
        self._starts = np.searchsorted(ending[order], np.arange(len(self._keys) + 1))
        about = np.array([(owner, excludes) for _, owner, excludes in phrases], np.int32)
        self._entries = np.c_[numbers[order], about.reshape(-1, 2)[numbers[order]]]
        self._owners = max((phrase.owner for phrase in phrases), default=0) + 1

    def find(self, data: Integers, offsets: Integers) -> Matches:
        """`data` is of uint8, and `offsets` of int64, with one more entry than there are texts."""
        trie = self._slots, self._keys, self._flags, self._starts, self._entries
        found = np.empty((2 * len(offsets) + self._owners, 5), np.int32)
        while (count := _find(data, offsets, _characters(), trie, self._owners, found)) < 0:
            found = np.empty((4 * len(found), 5), np.int32)
        found = found[:count]
        texts, owners, phrases, lengths, faults = found[found[:, 4] >= 0].T
        return Matches(texts, owners, phrases, lengths, faults & 1 > 0, faults & 2 > 0)


def _forms(text: str) -> list[str]:
    head, space, word = text.strip().lower().rpartition(" ")
    if not (word[-1:].isascii() and word[-2:].isalpha() and len(word) > 1):
        return [text]
    if word.endswith(("s", "x", "z", "ch", "sh")):
        plurals = [f"{word}es"]
    elif word.endswith("y") and word[-2] not in "aeiou":
        plurals = [f"{word[:-1]}ies"]
    else:
        plurals = [f"{word}s", *[f"{word}es"] * word.endswith("o")]
    for ending, plural in (("man", "men"), ("ife", "ives"), ("lf", "lves"), ("af", "aves")):
        if word.endswith(ending):
            plurals.append(word.removesuffix(ending) + plural)
    plurals += [_IRREGULAR[word]] if word in _IRREGULAR else []
    return [text, *(head + space + plural for plural in plurals)]


def _packed(texts: Sequence[str]) -> tuple[Integers, Integers]:
    encoded = [text.encode(errors="replace") for text in texts]
    return np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)])


@cache
def _characters() -> Integers:
    """The entry of each code point of the basic plane. Those that fold alike have the same one."""
    kinds, folded = np.full(_TABLE_SIZE, _SYLLABLE), np.arange(_TABLE_SIZE)
    for code in chain(range(_IDEOGRAPHS.start), range(_IDEOGRAPHS.stop, _TABLE_SIZE)):
        kinds[code], folded[code] = _character(chr(code))
    bits = np.random.default_rng(0).integers(1 << 59, size=_TABLE_SIZE)
    return np.where(kinds == _ACCENT, _ACCENT, bits[folded] << 4 | kinds)


def _character(letter: str) -> tuple[int, int]:
    """A character's kind, and the code point that it counts as."""
    if (
        "\u0300" <= letter <= "\u036f" or letter in "\xad\u200c\u200d"
    ):  # Or a soft hyphen or joiner.
        return _ACCENT, 0
    category = unicodedata.category(letter)
    if category[0] not in "LM" and category != "Nd":
        is_space = category[0] == "Z" or letter in "-_'+\t\N{RIGHT SINGLE QUOTATION MARK}"
        return (_SPACE if is_space else _PAUSE), 0
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", letter).casefold())
    is_doubled = len(plain) == 2 and plain[0] == plain[1]
    code = ord(plain[0] if len(plain) == 1 + is_doubled and plain < "\U00010000" else letter)
    is_unspaced = any(first <= code <= last for first, last in _UNSPACED)
    kind = _DIGIT if category == "Nd" else _SYLLABLE if is_unspaced else _LETTER
    return kind | _DOUBLED * is_doubled, code


@compiled
def _read_words(
    data: Integers, at: int, end: int, characters: Integers, hashes: Integers, pauses: Flags
) -> Any:
    """Count one text's words, and give each one's hash and whether punctuation comes before it."""
    count, state, value, pause = np.uint64(0), _SPACE, 0, False
    place, one = np.uint64(at), np.uint64(1)
    while place < np.uint64(end):
        entry = characters[data[place]]
        if data[place] >= 0x80:
            entry, length = _wide_character(data, np.int64(place), end, characters)
            place += np.uint64(length - 1)
            if entry == _ACCENT:
                place += one
                continue
            state += state == _SYLLABLE  # The word ends, whatever follows.
            if entry & _DOUBLED:  # As the sharp s, which counts as two letters.
                has_ended = (entry & 7 != state) & (state >= _LETTER)
                hashes[count], pauses[count] = value, pause
                count += np.uint64(has_ended)
                entry ^= _DOUBLED
                value = 9 * value * (entry & 7 == state) + entry
                state, pause = entry & 7, pause and not has_ended
        # Words end at random places, so this is written without a branch.
        kind = entry & 7
        hashes[count], pauses[count] = value, pause
        has_ended = (kind != state) & (state >= _LETTER)
        count += np.uint64(has_ended)
        pause = (pause & ~has_ended) | (kind == _PAUSE)
        value = 9 * (value & -np.int64(kind == state)) + entry
        state, place = kind, place + one
    hashes[count], pauses[count] = value, pause
    return np.int64(count) + (state >= _LETTER)


@compiled
def _wide_character(data: Integers, at: Any, end: int, characters: Integers) -> tuple[Any, Any]:
    """The table's entry for a character beyond ASCII, and its bytes. A stray byte is a pause."""
    lead = np.int64(data[at])
    length = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if lead < 0xC0 or at + length > end:
        return _PAUSE, 1
    code = lead & 0x7F >> length
    for following in range(at + 1, at + length):
        if data[following] >> 6 != 2:
            return _PAUSE, 1
        code = code << 6 | data[following] & 0x3F
    if code < _TABLE_SIZE:
        return characters[code], length
    # Emoji and the like come next, and then rare ideographs.
    return (_PAUSE if code < 0x20000 else _SYLLABLE | _extended(code * _JOIN, 0) << 4), length


@compiled
def _extended(key: Any, word: int) -> int:
    return (key ^ key >> 29) * _JOIN + word


@compiled
def _prefix_keys(
    data: Integers, offsets: Integers, characters: Integers
) -> tuple[Integers, Integers]:
    """The keys of every text's first word, first two words and so on, and where each text's end."""
    keys, ends = np.empty(len(data) + 1, np.int64), np.empty(len(offsets) - 1, np.int64)
    pauses, total = np.empty(len(data) + 1, np.bool_), 0
    for text in range(len(ends)):
        count = _read_words(
            data, offsets[text], offsets[text + 1], characters, keys[total:], pauses
        )
        for at in range(total + 1, total + count):
            keys[at] = _extended(keys[at - 1], keys[at])
        total += count
        ends[text] = total
    return keys[:total], ends


@compiled
def _slot(key: int, slots: Integers, keys: Integers) -> int:
    """Where the key is, or else the empty slot where it would be, by linear probing."""
    slot = (key * _JOIN >> 32) & len(slots) - 1
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = slot + 1 & len(slots) - 1
    return slot


@compiled
def _hash_table(keys: Integers) -> Integers:
    slots = np.full(1 << int(np.log2(len(keys)) + 3), -1, np.int32)
    for node, key in enumerate(keys):
        slots[_slot(key, slots, keys)] = node
    return slots


@compiled
def _find(
    data: Integers,
    offsets: Integers,
    characters: Integers,
    trie: tuple[Integers, ...],
    owners: int,
    found: Integers,
) -> int:
    """Fill rows of text, owner, phrase, other words and faults, which are -1 if it is excluded.

    Gives the number of rows, or -1 if `found` is too short.
    """
    slots, keys, flags, starts, entries = trie
    longest = np.diff(offsets).max() + 1 if len(offsets) > 1 else 1
    hashes, pauses = np.empty(longest, np.int64), np.empty(longest, np.bool_)
    latest = np.full(owners, -1)  # Each owner's latest row.
    total = 0
    for text in range(len(offsets) - 1):
        if total + owners > len(found):
            return -1
        count = _read_words(data, offsets[text], offsets[text + 1], characters, hashes, pauses)
        first_of_text, is_aside = total, False
        for first in range(count):
            key, after = hashes[first], first + 1
            node = slots[_slot(key, slots, keys)]
            is_preposition = flags[node] & _PREPOSITION > 0
            while node >= 0:
                for entry in range(starts[node], starts[node + 1]):
                    owner, faults = entries[entry, 1], 2 * is_aside
                    if entries[entry, 2]:
                        faults = -1
                    elif after < count and not pauses[after]:
                        faults += flags[slots[_slot(hashes[after], slots, keys)]] & _STOP_WORD == 0
                    if latest[owner] < first_of_text:
                        latest[owner] = total
                        total += 1
                    elif faults >= found[latest[owner], 4]:
                        continue
                    row = latest[owner]
                    found[row, 0], found[row, 1], found[row, 2] = text, owner, entries[entry, 0]
                    found[row, 3], found[row, 4] = count - (after - first), faults
                if after == count or flags[node] & _CONTINUES == 0:
                    break
                key = _extended(key, hashes[after])
                after += 1
                node = slots[_slot(key, slots, keys)]
            is_aside |= is_preposition
    return total
