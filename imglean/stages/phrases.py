"""Embed phrases once for a run, and give workers the terms that pictures are compared with."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any, TypeVar, cast

import pyarrow as pa

from cluster.progress import Progress
from cluster.run.rows import current_rows
from cluster.store import Store
from cluster.store.regroup import Section, gather
from cluster.store.tables import read_table, write_table
from imglean.dataset.columns import vectors
from imglean.dataset.keys import digest
from imglean.dataset.meanings import EXAMPLES, Meaning, read_meanings
from imglean.models.base import Models, ShippedWeights
from imglean.pipeline.context import RunContext
from imglean.pipeline.regrouping import View
from imglean.pipeline.stage import RunResult, RunStage
from processing.arrays import Floats
from processing.ranking.concepts import Concept, concept_of, prompt_for
from processing.ranking.lexicon import LEXICON_FILE, load_lexicon, plain
from processing.ranking.rivals import Terms

T = TypeVar("T")

_FOLDER = "parts/phrases"
_IN_TASK, _MAX_OPENED = 50, 6
_SCHEMA = pa.schema({"phrase": pa.string(), "embedding": pa.binary()})


def embed_phrases(context: RunContext, purpose: str, phrases: Iterable[str]) -> list[str]:
    """The keys of tables that hold the phrases and the vocabulary. Only new ones are embedded.

    The key of an example picture may stand among the phrases.
    """
    assert context.models.text
    vocabulary = load_lexicon().vocabulary
    keys = [_table_of(context, purpose, sorted(set(phrases) - vocabulary.keys()))]
    if context.models.text.vocabulary_embeddings() is None:
        keys.append(_table_of(context, "vocabulary", sorted(vocabulary)))
    return keys


def _read_embeddings(store: Store, key: str) -> dict[str, Floats]:
    table = read_table(store, key)
    return (
        dict(zip(table["phrase"].to_pylist(), vectors(table["embedding"]), strict=True))
        if table
        else {}
    )


def phrase_embeddings(store: Store, models: Models, keys: Iterable[str]) -> dict[str, Floats]:
    """What `embed_phrases` stored, with the vocabulary."""
    shipped = models.text.vocabulary_embeddings() if models.text else None
    found = {} if shipped is None else dict(zip(load_lexicon().vocabulary, shipped, strict=True))
    for key in keys:
        found |= _read_embeddings(store, key)
    return found


def _table_of(context: RunContext, purpose: str, phrases: list[str]) -> str:
    store, models = context.store, context.models
    assert models.text
    model = digest(models.text.fingerprint, models.pictures.fingerprint, prompt_for(""))
    key, stored = (
        f"{_FOLDER}/{purpose}/{model}-{digest(phrases)}.parquet",
        store.list(f"{_FOLDER}/{purpose}"),
    )
    if key in stored:
        return key
    known: dict[str, bytes] = {}
    for earlier in (earlier for earlier in stored if f"/{model}-" in earlier):
        known.update(zip(*read_table(store, earlier).to_pydict().values(), strict=True))
    if new := [phrase for phrase in phrases if phrase not in known]:
        models.text.fetch(context.progress)
        tasks = [(store, models, new[at : at + _IN_TASK]) for at in range(0, len(new), _IN_TASK)]

        def report(done: int) -> None:
            context.progress.update("embedding phrases", min(done * _IN_TASK, len(new)), len(new))

        report(0)
        for embedded in context.engine.map(_embed, tasks, on_done=report):
            known |= embedded
    write_table(
        store, key, pa.table([phrases, [known[phrase] for phrase in phrases]], schema=_SCHEMA)
    )
    store.delete(stored)
    return key


def _embed(task: tuple[Store, Models, list[str]]) -> dict[str, bytes]:
    from processing.images.decoding import decode

    store, models, phrases = task
    assert models.text
    examples = store.list(EXAMPLES)
    texts, embedded = [phrase for phrase in phrases if phrase not in examples], {}
    if texts:
        models.text.fetch(Progress())
        embedded = dict(zip(texts, models.text.embed(list(map(prompt_for, texts))), strict=True))
    for key in (phrase for phrase in phrases if phrase in examples):
        models.pictures.fetch(Progress())
        [embedded[key]] = models.pictures.embed([decode(store.read(key), models.pictures.side).rgb])
    return {phrase: vector.astype("<f2").tobytes() for phrase, vector in embedded.items()}


def _describe_names(context: RunContext) -> RunResult:
    """Gives the key of a record of every name's meaning, and of where its phrases are embedded."""
    if not context.models.text:
        return RunResult()
    store, stored = context.store, read_meanings(context.store)
    by_spelling = {plain(name): meaning for name, meaning in stored.items()}
    meanings = {
        name: stored.get(name) or by_spelling.get(plain(name), Meaning())
        for name in _current_names(context)
    }
    if unused := sorted(by_spelling.keys() - map(plain, meanings)):
        context.progress.note(
            f"A meaning is given for {unused[0]!r}, which has no images in this run."
        )
    phrases = [
        phrase
        for name, meaning in meanings.items()
        for phrase in (*_concept(name, meaning).all_phrases(), *meaning.examples)
    ]
    record = {"meanings": meanings, "tables": embed_phrases(context, "names", phrases)}
    return RunResult(_stored_once(store, "meanings", digest(record), lambda: record))


def _current_names(context: RunContext) -> list[str]:
    buckets = [sections for sections in context.by_name(View()) if sections]

    def names() -> list[str]:
        found = context.engine.map(_names_in, [(context.store, sections) for sections in buckets])
        return sorted({name for bucket in found for name in bucket})

    return list(
        context.store.read_json(_stored_once(context.store, "list", digest(buckets), names))
    )


def _names_in(task: tuple[Store, list[Section]]) -> list[str]:
    return list(current_rows(gather(*task))["name"].drop_null().unique().to_pylist())


def _stored_once(store: Store, purpose: str, inputs: str, value: Callable[[], object]) -> str:
    key, stored = f"{_FOLDER}/{purpose}/{inputs}.json", store.list(f"{_FOLDER}/{purpose}")
    if key not in stored:
        store.write_json(key, value())
        store.delete(stored)
    return key


def _concept(name: str, meaning: Meaning) -> Concept:
    return concept_of(
        name, **{key: value for key, value in asdict(meaning).items() if key != "examples"}
    )


class RunNames:
    """The concepts of all of a run's names, and the terms that they make with the vocabulary."""

    def __init__(self, store: Store, models: Models, key: str) -> None:
        record = store.read_json(key)
        self.meanings = {name: Meaning(**meaning) for name, meaning in record["meanings"].items()}
        self.concepts = {name: _concept(name, meaning) for name, meaning in self.meanings.items()}
        self.terms = Terms(self.concepts, phrase_embeddings(store, models, record["tables"]))


def run_names(store: Store, models: Models, key: str) -> RunNames:
    """From what the stage `NAMES` gave."""
    return _opened_once((store, key), lambda: RunNames(store, models, key))


def stored_names(store: Store, models: Models) -> RunNames | None:
    """Those that the stage `NAMES` last gave, if it has run."""
    key = max(store.list(f"{_FOLDER}/meanings"), default=None)
    return run_names(store, models, key) if key else None


def vocabulary_terms(store: Store, models: Models, keys: list[str]) -> Terms:
    """The vocabulary alone as rivals, with the phrases that `embed_phrases` stored."""
    return _opened_once((store, *keys), lambda: Terms({}, phrase_embeddings(store, models, keys)))


_opened: dict[object, Any] = {}  # In each worker. A key is a digest of all that went into it.


def _opened_once(key: object, open_value: Callable[[], T]) -> T:
    if key not in _opened:
        if len(_opened) >= _MAX_OPENED:
            _opened.clear()
        _opened[key] = open_value()
    return cast(T, _opened[key])


NAMES = RunStage(
    name="names",
    version=1,
    uses=lambda models: [ShippedWeights(LEXICON_FILE)],
    compute=_describe_names,
)
