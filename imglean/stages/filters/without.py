"""Drop pictures that show something that the user names."""

import pyarrow as pa
from pydantic import Field, field_validator

from cluster.errors import InputError
from crawler.config import Section
from imglean.dataset.columns import equals, vectors
from imglean.models.base import ShippedWeights
from imglean.pipeline.context import RunContext
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import RunResult, RunStage
from imglean.stages.embedding import EMBEDDING
from imglean.stages.filters.base import Filter, drop
from imglean.stages.phrases import embed_phrases, vocabulary_terms
from processing.arrays import Floats
from processing.numeric import logistic
from processing.ranking.concepts import concept_of
from processing.ranking.presence import lead_over_vocabulary, presence
from processing.ranking.rivals import Terms

# A model with a linear probe of the same name uses that. Any other model uses these phrases.
PRESETS = {
    "people": ("a man", "a woman", "a child", "a group of people"),
    "watermarks": ("a watermarked stock photo", "a photo with a watermark"),
    "text": ("a photo with a text overlay", "a poster with a headline", "a meme with a caption"),
    "collages": ("a collage of photos", "a grid of several pictures"),
}
_SPELLINGS = {
    "watermark": "watermarks",
    "collage": "collages",
    "person": "people",
    "persons": "people",
}
_PRESET_ODDS = -0.7  # The probes were fitted with as many examples of a preset as of plain photos.


class WithoutSettings(Section):
    without: tuple[str, ...] = Field((), max_length=50)

    @field_validator("without", mode="before")
    @classmethod
    def _as_texts(cls, value: object) -> object:
        texts = [value] if isinstance(value, str) else value or ()
        return (
            [str(text).strip() for text in texts if str(text).strip()]
            if isinstance(texts, list | tuple)
            else value
        )


def _preset(text: str) -> str:
    return _SPELLINGS.get(text.lower(), text.lower())


def _embed_texts(context: RunContext) -> RunResult:
    if not (texts := context.settings["filter"]["without"]):
        return RunResult()
    if not context.models.text:
        raise InputError(
            f"--without needs a model that reads text, which the {context.models.name} models do "
            "not. Use --models neural, or clear it with --set filter.without=[]."
        )
    phrases = [
        p for text in texts for p in PRESETS.get(_preset(text), concept_of(text).all_phrases())
    ]
    return RunResult(embed_phrases(context, "without", phrases))


_PHRASES = RunStage(name="without", version=1, compute=_embed_texts)


def probability_of(text: str, pictures: Floats, terms: Terms, probe: Floats | None) -> Floats:
    """That each picture shows what the text says."""
    if (preset := _preset(text)) not in PRESETS:
        return presence(concept_of(text), pictures, terms)
    if probe is None:
        return logistic(3 * (lead_over_vocabulary(PRESETS[preset], pictures, terms) + 0.5))
    return logistic(pictures @ probe[:-1] + probe[-1] + _PRESET_ODDS)


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    is_kept = equals(table, "status", "kept")
    if not (context.shared(_PHRASES) and context.models.text and is_kept.any()):
        return table
    terms = vocabulary_terms(context.store, context.models, context.shared(_PHRASES))
    pictures = vectors(context.measured(EMBEDDING, table["id"].filter(is_kept))["embedding"])
    for text in context.settings("filter", WithoutSettings).without:
        shows, probe = is_kept.copy(), context.models.text.linear_probe(_preset(text))
        shows[is_kept] = probability_of(text, pictures, terms, probe) > 0.5
        table = drop(table, shows, "without", detail=text)
    return table


FILTER = Filter(
    name="without",
    version=1,
    inputs=lambda models: [_PHRASES, *([EMBEDDING] if models.text else [])],
    uses=lambda models: (
        [ShippedWeights("probes"), ShippedWeights("relevance")] if models.text else []
    ),
    settings=WithoutSettings,
    reasons={"without": "It shows something that --without names."},
    apply=_apply,
)
