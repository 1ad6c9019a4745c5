"""Find the rows of one batch that belong on a name's shortlist."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawler.licences import LicenceFilter, permits
from imglean.captions.criteria import Criteria, Terms
from imglean.captions.lists import TEXT_COLUMNS
from processing.arrays import Flags, Floats, Integers
from processing.ranking import captions as grading
from processing.text.phrases import Matches, Phrase, PhraseIndex

_JUDGED_BY = ("source", "title", "tags", "licence", "licence_url")
_UNSAFE = 0.5  # Of a list's probability that the picture is explicit.
_UNSAFE_WORDS = {"nsfw": 1.0, "unsure": 1.0, "true": 1.0}


class Matcher:
    """Takes a list's batches in order, and gives the rows that are among a name's best so far."""

    def __init__(self, terms: Sequence[Terms], criteria: Criteria) -> None:
        phrases = [
            Phrase(text, owner, excludes=place >= len(own.keywords))
            for owner, own in enumerate(terms)
            for place, text in enumerate(own.phrases)
        ]
        self._index, self._criteria = PhraseIndex(phrases), criteria
        self._best = grading.BestSoFar(len(terms), criteria.size)
        self.matches = 0

    def shortlisted(self, batch: pa.Table, first_place: int) -> pa.Table:
        """Rows with `owner`, `phrase`, `grade`, `place` in the list, and the `TEXT_COLUMNS`."""
        texts = {name: _text(batch[name]) for name in TEXT_COLUMNS if name in batch.column_names}
        captions = [texts[name] for name in ("caption", "title") if name in texts]
        found = self._find(pc.coalesce(*captions) if captions else pa.array([], pa.string()))
        self.matches += len(found.texts)
        # Most matches of a common name cannot make its list, whatever their other texts say.
        wording = grading.wording_log_odds(found)
        features = ["file_name", *(name for name in ("title", "tags") if name in texts)]
        highest = grading.grades_of(wording, dict.fromkeys(features, grading.MENTIONS))
        chosen = np.flatnonzero(highest >= self._best.least[found.owners])
        rows, owners = found.texts[chosen], found.owners[chosen]
        judged = {name: texts[name].take(rows) for name in _JUDGED_BY if name in texts}
        judged["file_name"] = _file_names(judged["source"])
        said = {name: self._says(judged[name], owners) for name in features}
        grades = grading.grades_of(wording[chosen], said)
        grades[~self._passes(batch, rows, judged)] = -1
        admitted = np.flatnonzero(self._best.admit(owners, grades))
        rows = rows[admitted]
        about = {"owner": owners[admitted], "phrase": found.phrases[chosen[admitted]]}
        about |= {"grade": grades[admitted], "place": first_place + rows.astype(np.int64)}
        return pa.table(about | {name: column.take(rows) for name, column in texts.items()})

    def still_listed(self, rows: pa.Table) -> Flags:
        """Whether each of the rows that it gave earlier may still be among its name's best."""
        return self._best.may_hold(rows["owner"].to_numpy(), rows["grade"].to_numpy())

    def _find(self, texts: pa.Array) -> Matches:
        texts = texts.fill_null("") if texts.null_count else texts
        _, offsets, data = texts.buffers()
        starts = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
        bytes_ = np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8)
        return self._index.find(bytes_, starts.astype(np.int64))

    def _says(self, texts: pa.Array, owners: Integers) -> Integers:
        found = self._find(texts)
        has_text = pc.binary_length(texts).fill_null(0).to_numpy() > 0
        states = np.where(has_text, grading.SILENT, grading.ABSENT)
        states[found.texts[found.owners == owners[found.texts]]] = grading.MENTIONS
        return states

    def _passes(self, batch: pa.Table, rows: Integers, texts: dict[str, pa.Array]) -> Flags:
        """A row whose size or safety is not known passes. One whose licence is not known fails."""
        criteria = self._criteria
        is_url = pc.starts_with(
            pc.ascii_lower(pc.utf8_slice_codeunits(texts["source"], 0, 4)), "http"
        )
        passes: Flags = is_url.fill_null(False).to_numpy(zero_copy_only=False).copy()
        for side in {"width", "height"}.intersection(batch.column_names):
            pixels = _numbers(batch[side].take(rows))
            passes &= ~((pixels > 0) & (pixels < criteria.min_side))
        if criteria.safe_search and "unsafe" in batch.column_names:
            passes &= ~(_numbers(batch["unsafe"].take(rows)) > _UNSAFE)
        if criteria.licence != "any":
            empty = pa.nulls(len(rows), pa.string())
            stated = (texts.get(name, empty).fill_null("") for name in ("licence", "licence_url"))
            pairs = pc.binary_join_element_wise(*stated, "\0")
            passes &= _by_value(pairs, lambda pair: _permits(pair, criteria.licence)) > 0
        return passes


def _permits(pair: str, wanted: LicenceFilter) -> bool:
    name, _, url = pair.partition("\0")
    return permits(name, wanted, url or None)


def _text(column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), ", ")
    column = column.cast(pa.string())
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _file_names(urls: pa.Array) -> pa.Array:
    parts = pc.split_pattern(urls.fill_null(""), "/", max_splits=1, reverse=True)
    names = parts.values.take(parts.offsets.to_numpy()[1:] - 1)
    return pc.replace_substring(names, "%20", " ")


def _numbers(column: pa.ChunkedArray) -> Floats:
    """NaN stands for a value that is missing, or is no number."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return np.asarray(column.to_numpy(), float)
    return _by_value(_text(column).fill_null(""), _number)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return _UNSAFE_WORDS.get(text.lower(), math.nan)


def _by_value(texts: pa.Array, function: Callable[[str], float]) -> Floats:
    """Apply the function once for each distinct text."""
    encoded = texts.dictionary_encode()
    distinct = encoded.dictionary.view(pa.binary()).to_pylist()
    values = np.array([function(text.decode(errors="replace")) for text in distinct], float)
    return np.asarray(values[encoded.indices.to_numpy()])
