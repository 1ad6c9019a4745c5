"""The options that several commands share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from cluster.errors import InputError
from imglean.cli.terminal import reserve_stdout
from imglean.dataset.steps import STEPS
from imglean.models import MODELS

if TYPE_CHECKING:
    from cluster.progress import Progress
    from imglean.run import Run


RunArgument = Annotated[str, Argument(metavar="RUN", help="A folder or s3://bucket/prefix.")]
Output = Annotated[
    str, Option("--output", "-o", metavar="RUN", help="A folder or s3://bucket/prefix.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Images = Annotated[list[Path], Argument(metavar="IMAGE...", help="Files or folders.")]
Workers = Annotated[int | None, Option(min=1, help="Processes. Default: one a core.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on this Ray cluster: HOST:PORT or auto.")
]
Models = Annotated[str | None, Option(metavar="|".join(MODELS), help="Default: neural.")]
NamesFile = Annotated[
    Path | None,
    Option(
        "--names", metavar="FILE", help="A table of name, sense, description, not and examples."
    ),
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="FIELD=HEADING", help="As in name=breed. Repeatable."),
]
Exclude = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="From now on, drop every copy of the pictures there. Repeatable."),
]
KindOption = Annotated[
    Literal["object", "creator", "place"],
    Option(help="What the names are. Only an object's images are cut for looking unlike the rest."),
]
Licence = Annotated[
    str | None,
    Option(
        "--licence",
        "--license",
        help="any, open, commercial, modify, commercial-modify or public-domain.",
    ),
]


@dataclass
class Common:
    config: Annotated[Path | None, Option(metavar="FILE", help="Settings in YAML.")] = None
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Repeatable.")
    ] = None
    workers: Workers = None
    cluster: Cluster = None
    seed: Annotated[int | None, Option(help="For the random choices.")] = None
    json: Json = False

    def start_workers(self, modules: Sequence[str]) -> None:
        """Call this before `open`, whose imports then overlap with the workers' own."""
        if not self.cluster:
            from cluster.engine.local import start_early

            start_early(self.workers, modules)

    def open(
        self,
        location: str,
        progress: "Progress",
        *flags: dict[str, Any],
    ) -> "Run":
        from imglean.run import Run

        settings = self.settings(*flags)
        if self.cluster:
            reserve_stdout()
        return Run(
            location, settings, workers=self.workers, cluster=self.cluster, progress=progress
        )

    def settings(self, *flags: dict[str, Any]) -> dict[str, Any]:
        """Flags outrank `--set`, which outranks `--config`."""
        from imglean.settings import merged, read_assignments, read_config

        return merged(
            read_config(self.config) if self.config else {},
            read_assignments(self.assignments or ()),
            *(
                {key: value for key, value in given.items() if value is not None}
                for given in (*flags, {"seed": self.seed})
            ),
        )


@dataclass
class Processing:
    until: Annotated[str, Option(metavar="|".join(STEPS), help="Stop after this step.")] = STEPS[-1]
    models: Models = None
    model: Annotated[
        str | None, Option(metavar="ID|FOLDER", help="Your own CLIP-style model. Needs torch.")
    ] = None
    without: Annotated[
        list[str] | None,
        Option(
            metavar="TEXT",
            help="Drop pictures that show this. Tuned for people, watermarks, text and collages. "
            "Repeatable.",
        ),
    ] = None
    keep_drawings: Annotated[
        bool | None, Option("--keep-drawings/--drop-drawings", show_default=False)
    ] = None
    min_score: Annotated[
        float | None, Option(help="Drop images that score less. Default: 0.5; 0 keeps all.")
    ] = None
    precise: Annotated[
        bool | None,
        Option(
            "--precise/--no-precise",
            show_default=False,
            help="Improve the masks with SAM 2.1. Needs torch.",
        ),
    ] = None
    refit: Annotated[bool, Option("--refit", help="Learn the run's shared models anew.")] = False

    def settings(self) -> dict[str, Any]:
        return {
            "models": self.models,
            "model": self.model,
            "filter.without": self.without,
            "filter.keep_drawings": self.keep_drawings,
            "rank.min_score": self.min_score,
            "shapes.precise": self.precise,
        }


def column_headings(assignments: list[str] | None) -> dict[str, str]:
    pairs = [text.partition("=") for text in assignments or ()]
    if not all(heading.strip() for _, _, heading in pairs):
        raise InputError("Write --column as FIELD=HEADING, as in --column name=breed.")
    return {field: heading for field, _, heading in pairs}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take dataclasses of options, whose fields Typer then sees as parameters."""
    groups = {}
    parameters: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += signature(parameter.annotation).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def flattened(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    parameters = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters]
    flattened.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flattened
