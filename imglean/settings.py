"""Typed settings: the defaults, then the run's, a YAML file's, and single overrides."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, Field, ValidationError

from cluster.errors import InputError
from crawler.config import CrawlSettings, Section


class FilterSettings(Section):
    min_side: int = Field(default=64, ge=1)
    keep_drawings: bool = False


class RankSettings(Section):
    min_score: float = Field(default=0.5, ge=0, le=1)


class ShapeSettings(Section):
    min_cluster_size: int = Field(default=4, ge=2)
    max_spread: float = Field(default=0.75, gt=0)


class IdentifySettings(Section):
    min_confidence: float = Field(default=0.5, ge=0, le=1)
    shortlist: int = Field(default=12, ge=1, le=1000)
    second_look: int = Field(default=6, ge=0, le=100)


class Settings(Section):
    seed: int = Field(default=0, ge=0)
    models: Literal["classic", "neural"] | None = None  # Settled by the first `process`.
    image_timeout: float = Field(default=60, gt=0)
    crawl: CrawlSettings = CrawlSettings()
    filter: FilterSettings = FilterSettings()
    rank: RankSettings = RankSettings()
    shapes: ShapeSettings = ShapeSettings()
    identify: IdentifySettings = IdentifySettings()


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
        elif value is not None or not isinstance(getattr(Settings(), key, None), Section):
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
