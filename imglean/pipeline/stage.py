"""The three kinds of stage. Each declares what it reads, and the runner derives the rest.

A stage's results are stored under a digest of its version, settings, models and inputs. Raise the
version when the code changes its output.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from cluster.run.rows import Row
from crawler.config import Section
from imglean.dataset.keys import digest
from imglean.models.base import Model, Models

if TYPE_CHECKING:
    from imglean.pipeline.by_shard import StageImage
    from imglean.pipeline.by_slice import Slices
    from imglean.pipeline.context import RunContext
    from imglean.pipeline.name_context import NameContext

_DECODER_VERSION = 1  # Raise it when the same bytes come to decode to other pixels.
FAULT_COLUMNS = ("fault", "fault_detail")  # Every image stage has them, beside `id`.

Input: TypeAlias = "ImageStage | Columns | RunStage"


@dataclass(frozen=True, kw_only=True)
class Stage:
    name: str
    version: int | Sequence[str]
    inputs: Sequence[Input] | Callable[[Models], Sequence[Input]] = ()
    uses: Callable[[Models], Sequence[Model | None]] = lambda models: ()

    def inputs_with(self, models: Models) -> Sequence[Input]:
        """The inputs, which may depend on what the models can do."""
        return self.inputs(models) if callable(self.inputs) else self.inputs

    def models_in(self, models: Models) -> list[Model]:
        return [model for model in self.uses(models) if model]

    def key(self, models: Models) -> str:
        """A digest of the code and weights behind this stage and all that it reads."""
        return digest(
            self.name,
            self.version,
            _DECODER_VERSION,
            [model.fingerprint for model in self.models_in(models)],
            [stage_of(source).key(models) for source in self.inputs_with(models)],
        )


@dataclass(frozen=True, kw_only=True)
class ImageStage(Stage):
    """Measures each image by itself. Its inputs are other image stages."""

    label: str  # For the progress line, as in "embedding".
    columns: Mapping[str, pa.DataType]
    measure: Callable[["StageImage", Models], Row]  # May raise `Refusal`.
    # Turns several of `measure`'s rows into final ones, for work that is quicker in batches.
    finish: Callable[[list[Row], Models], list[Row]] | None = None

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(dict.fromkeys(("id", *FAULT_COLUMNS), pa.string()) | {**self.columns})

    def select(self, *columns: str) -> "Columns":
        return Columns(self, columns)

    def part_key(self, models: Models, shard: str) -> str:
        return part_key(self.name, self.key(models), shard)


@dataclass(frozen=True)
class Columns:
    """As an input: only some columns of an image stage, so that no others are shuffled."""

    stage: ImageStage
    names: tuple[str, ...]


@dataclass(frozen=True)
class RunResult:
    """JSON values. A name's results are redone when its own value or the shared one changes."""

    shared: Any = None
    by_name: Mapping[str | None, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RunStage(Stage):
    """Works across the whole run, from the driver. It keeps its own parts, if it needs any."""

    compute: Callable[["RunContext"], RunResult]


@dataclass(frozen=True, kw_only=True)
class NameStage(Stage):
    """Turns the table of one name's rows into the next table.

    A large name comes in slices, each a random sample of a few thousand of its rows.
    """

    step: str  # The value of `--until` from which it runs.
    apply: Callable[[pa.Table, "NameContext"], pa.Table]  # Gives its argument if nothing changes.
    # Columns that it adds to those of `dataset.schema`. They appear in the table `images`.
    columns: Mapping[str, pa.DataType] = field(default_factory=dict)
    settings: Mapping[str, Sequence[type[Section]]] = field(default_factory=dict)  # By section.
    reads_seed: bool = False
    # Gathers what all slices of a large name must share. `apply` gets it as `context.pooled`.
    pool: Callable[["Slices"], Any] | None = None
    copies: RunStage | None = None  # Gives each name's groups by id. No slicing parts a group.


def part_key(stage: str, stage_key: str, shard: str) -> str:
    return f"parts/{stage}/{digest(shard, stage_key)}.parquet"


def stage_of(source: Input) -> ImageStage | RunStage:
    return source.stage if isinstance(source, Columns) else source


def columns_of(source: ImageStage | Columns) -> Columns:
    return source if isinstance(source, Columns) else source.select(*source.columns)


def dependencies(stages: Sequence[Stage], models: Models) -> list[ImageStage | RunStage]:
    """All that the stages read, directly or not, with each after its own inputs."""
    found: dict[str, ImageStage | RunStage] = {}
    for stage in stages:
        for source in map(stage_of, stage.inputs_with(models)):
            found |= {needed.name: needed for needed in (*dependencies([source], models), source)}
    return list(found.values())
