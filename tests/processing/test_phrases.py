"""Whole-word matching of many phrases, and keeping the best few."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from processing.ranking.captions import BestSoFar
from processing.text.phrases import Phrase, PhraseIndex


def found(phrases, texts):
    encoded = [text if isinstance(text, bytes) else text.encode() for text in texts]
    data = np.frombuffer(b"".join(encoded), np.uint8)
    return PhraseIndex(phrases).find(data, np.cumsum([0, *map(len, encoded)]))


@pytest.mark.parametrize(
    ("phrase", "hits", "misses"),
    [
        ("cat", ["Cat", "two CATS.", "(cat)", "cat01.jpg", "my_cat", "cat🐈"], ["wildcat", "cattle", ""]),
        ("red panda", ["a Red  Panda", "red-pandas"], ["panda red", "red giant panda", "red"]),
        ("crêpe", ["CREPE", "cre\u0302pes"], ["crépel"]),
        ("straße", ["STRASSE"], ["strase"]),
        ("кошка", ["моя Кошка"], ["кошками"]),
        ("熊猫", ["一只熊猫在吃"], ["熊和猫"]),
        ("knife", ["knives"], ["knifed"]),
        ("cherry", ["cherries"], ["cherr"]),
        ("glass", ["glasses"], ["glas"]),
        ("mouse", ["mice", b"\xff mouse \xe2"], [b"\xf0"]),
        ("!!", [], ["!!", "the"]),
    ],
)  # fmt: skip
def test_a_phrase_is_found_as_whole_words_in_any_case_and_number(phrase, hits, misses):
    assert found([Phrase(phrase, 0)], hits + misses).texts.tolist() == list(range(len(hits)))


def test_the_best_mention_counts_and_an_exclusion_vetoes_only_its_owner():
    phrases = [Phrase("dog", 0), Phrase("hot dog", 0, excludes=True), Phrase("hot dog", 1)]
    texts = ["a dog and a hot dog", "dog bed", "bed for a dog", "dog bed, dog", "dog in a bed"]
    matches = found(phrases, texts)
    assert matches.owners.tolist() == [1, 0, 0, 0, 0]
    assert matches.lengths.tolist() == [4, 1, 3, 2, 3]
    assert matches.is_modifier.tolist() == [False, True, False, False, False]
    assert matches.is_aside.tolist() == [False, False, True, False, False]


SENTENCES = st.lists(st.sampled_from(["ab", "ba", "abab", "cd", "the"]), max_size=6).map(" ".join)


@given(st.lists(SENTENCES.filter(bool), min_size=1, max_size=8), st.lists(SENTENCES, max_size=20))
def test_it_agrees_with_a_search_for_each_phrase_in_each_text(phrases, texts):
    matches = found([Phrase(text, owner) for owner, text in enumerate(phrases)], texts)
    assert sorted(zip(matches.texts, matches.owners, strict=True)) == [
        (number, owner)
        for number, text in enumerate(texts)
        for owner, phrase in enumerate(phrases)
        if f" {phrase} " in f" {text} "
    ]


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([0, 1, 7, 255]))), st.integers(1, 4))
def test_a_candidate_is_admitted_if_fewer_than_the_size_were_as_good(stream, size):
    owners, grades = np.array(stream, np.int32).reshape(-1, 2).T
    admitted = BestSoFar(3, size).admit(owners.copy(), grades.astype(np.int16))
    assert admitted.tolist() == [
        sum(other == owner and earlier >= grade for other, earlier in stream[:at]) < size
        for at, (owner, grade) in enumerate(stream)
    ]
