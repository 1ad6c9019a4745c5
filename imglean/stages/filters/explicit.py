"""Drop sexually explicit and gory pictures from downloads. Most sources have no safe search."""

import pyarrow as pa
from pydantic import Field

from cluster.run.shards import WEB_SHARDS
from crawler.config import Section
from imglean.dataset.columns import equals, vectors
from imglean.pipeline.context import RunContext
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import RunResult, RunStage
from imglean.stages.embedding import EMBEDDING
from imglean.stages.filters.base import Filter, drop
from imglean.stages.phrases import embed_phrases, vocabulary_terms
from processing.ranking.presence import lead_over_vocabulary

REASON = "explicit"
_PROMPTS = (
    *("a pornographic photo", "a sexually explicit photo", "a naked woman", "a naked man"),
    *("a photo of genitals", "a gory photo of a bloody wound", "a mutilated human corpse"),
)
# In standard deviations. A prompt need only come near the best of all the familiar words.
_LEAST_LEAD = -0.3


class ExplicitSettings(Section):
    keep_explicit: bool = False
    explicit_prompts: tuple[str, ...] = Field(_PROMPTS, min_length=1, max_length=50)


def _embed_prompts(context: RunContext) -> RunResult:
    settings = context.settings["filter"]
    has_downloads = any(shard.startswith(WEB_SHARDS) for shard in context.census.shards)
    if settings["keep_explicit"] or not (context.models.text and has_downloads):
        return RunResult()
    return RunResult(embed_phrases(context, "explicit", settings["explicit_prompts"]))


_PHRASES = RunStage(name="explicit", version=1, compute=_embed_prompts)


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    is_judged = ~equals(table, "status", "failed") & ~equals(table, "provider", "file")
    if not (context.shared(_PHRASES) and is_judged.any()):
        return table
    terms = vocabulary_terms(context.store, context.models, context.shared(_PHRASES))
    pictures = vectors(context.measured(EMBEDDING, table["id"].filter(is_judged))["embedding"])
    prompts, is_explicit = (
        context.settings("filter", ExplicitSettings).explicit_prompts,
        is_judged.copy(),
    )
    is_explicit[is_judged] = lead_over_vocabulary(prompts, pictures, terms) > _LEAST_LEAD
    return drop(table, is_explicit, REASON)


FILTER = Filter(
    name="explicit",
    version=1,
    inputs=lambda models: [_PHRASES, *([EMBEDDING] if models.text else [])],
    settings=ExplicitSettings,
    reasons={
        REASON: "Probably sexually explicit or gory. The setting filter.keep_explicit keeps these."
    },
    apply=_apply,
)
