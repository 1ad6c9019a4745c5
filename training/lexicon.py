"""Make the lexicon: WordNet's things with their broader terms, and the familiar words."""

import lzma
import re
from pathlib import Path

import numpy as np
import orjson

from crawler.keywords.senses import everyday_sense
from crawler.keywords.wordnet import open_wordnet
from processing.ranking.concepts import prompt_for
from processing.weights import FOLDER
from training.embeddings import embed_prompts

THINGS = ("animal", "artifact", "food", "plant", "object", "body")


def vocabulary(wordnet):
    """Each familiar word, with its sense or None."""
    text = re.sub("#.*", "", Path(__file__).with_name("vocabulary.txt").read_text())
    entries = (entry.strip().partition("=") for entry in re.split(r"[,\n]", text) if entry.strip())
    return {
        word: None if pin == "-" else wordnet.synset(pin) if pin else everyday_sense(wordnet, word)
        for word, _, pin in entries
    }


if __name__ == "__main__":
    wordnet = open_wordnet(download=True)
    words = vocabulary(wordnet)
    things = {sense for sense in wordnet.all_synsets("n") if sense.lexname() in THINGS}
    things = {sense for sense in things if not sense.instance_hypernyms()} | {*words.values()}
    things = {
        above for sense in things - {None} for path in sense.hypernym_paths() for above in path
    }
    numbers = {sense: number for number, sense in enumerate(sorted(things))}
    lexicon = {
        "senses": [sense.name() for sense in numbers],
        "lemmas": [[name.lower().replace("_", " ") for name in s.lemma_names()] for s in numbers],
        "broader": [sorted(numbers[broader] for broader in s.hypernyms()) for s in numbers],
        "vocabulary": {word: numbers.get(sense) for word, sense in words.items()},
    }
    (FOLDER / "lexicon.json.xz").write_bytes(lzma.compress(orjson.dumps(lexicon)))
    embeddings = embed_prompts(map(prompt_for, words)).astype("f2")
    np.savez_compressed(FOLDER / "vocabulary.npz", embeddings=embeddings)
