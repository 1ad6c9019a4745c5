"""Typed settings: the defaults, then the run's, a YAML file's, and single overrides."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from pydantic import BaseModel, Field, ValidationError, create_model, field_validator

from cluster.errors import InputError
from cluster.progress import Progress
from crawler.config import CrawlSettings, Section
from imglean.identification.settings import IdentifySettings
from imglean.models import MODELS, load_models
from imglean.models.base import Models
from imglean.stages import NAME_STAGES
from imglean.stages.cut import CutSettings


class _FixedSettings(Section):
    seed: int = Field(default=0, ge=0)
    models: str | None = None  # Settled by the first `process`.
    model: str | None = None  # The ID or folder of the user's own image-text model.
    image_timeout: float = Field(default=60, gt=0)
    crawl: CrawlSettings = CrawlSettings()
    identify: IdentifySettings = IdentifySettings()

    @field_validator("models")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        if name not in (None, *MODELS):
            raise ValueError(f"choose from {', '.join(MODELS)}")
        return name

    @field_validator("model")
    @classmethod
    def _with_absolute_folder(cls, model: str | None) -> str | None:
        is_folder = model and Path(model).expanduser().is_dir()
        return str(Path(model).expanduser().resolve()) if model and is_folder else model or None

    def load_models(self, progress: Progress) -> Models:
        return load_models(self.models, self.model, progress)

    def processing_models(self, progress: Progress) -> Models:
        """The models for `process`, whose segmenter may be the precise one."""
        models = self.load_models(progress)
        is_precise = self.model_dump()["shapes"]["precise"]
        return replace(models, segmenter=models.segmenter.precise()) if is_precise else models


def _stage_sections() -> dict[str, Any]:
    """Each section that the stages declare, with the fields of all that share it."""
    bases: dict[str, list[type[Section]]] = {}
    for stage in NAME_STAGES:
        for section, kinds in stage.settings.items():
            bases.setdefault(section, []).extend(kinds)
    sections = {name: create_model(name, __base__=tuple(kinds)) for name, kinds in bases.items()}
    return {name: (kind, kind()) for name, kind in sections.items()}


if TYPE_CHECKING:

    class Settings(_FixedSettings):
        rank: CutSettings

else:
    Settings = create_model("Settings", __base__=_FixedSettings, **_stage_sections())


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win. Keys may be nested or dotted, as in `crawl.limit`."""
    nested: dict[str, Any] = {}
    for layer in layers:
        _merge(nested, layer)
    return nested


def resolve(*layers: Mapping[str, Any]) -> Settings:
    try:
        return Settings.model_validate(merged(*layers))
    except ValidationError as error:
        raise InputError("\n".join(map(_explain, error.errors()))) from None


def read_config(path: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(config, dict | None):
        raise InputError(f"{path} must hold settings, as in `crawl: {{limit: 100}}`.")
    return config or {}


def read_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Values stay text for their setting's type to convert, except lists, maps and null."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals or not key:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}.")
        try:
            is_yaml = value.startswith(("[", "{")) or value == "null"
            values[key] = yaml.safe_load(value) if is_yaml else value
        except yaml.YAMLError:
            raise InputError(f"Setting {key}: {value!r} is not a valid list or map.") from None
    return values


def _merge(into: dict[str, Any], layer: Mapping[str, Any]) -> None:
    for dotted, value in layer.items():
        key, _, rest = str(dotted).strip().lower().replace("-", "_").partition(".")
        if rest:
            value = {rest: value}
        if isinstance(value, Mapping):
            if not isinstance(into.get(key), dict):
                into[key] = {}
            _merge(into[key], value)
        elif value is not None or not isinstance(getattr(resolve(), key, None), Section):
            into[key] = value  # An empty section in a file changes nothing.


def _explain(error: Any) -> str:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] != "extra_forbidden":
        return f"Setting {key}: {error['msg']} (got {error['input']!r})."
    while isinstance(error["input"], dict) and error["input"]:
        inner, error["input"] = next(iter(error["input"].items()))
        key += f".{inner}"
    known = list(setting_keys(Settings))
    guesses = [name for name in known if name.endswith(f".{key.rpartition('.')[2]}")]
    guesses += difflib.get_close_matches(key, known, 1)
    return f"Unknown setting {key}." + (f" Did you mean {guesses[0]}?" if guesses else "")


def setting_keys(section: type[BaseModel], prefix: str = "") -> Iterable[str]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from setting_keys(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name
