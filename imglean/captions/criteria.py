"""What a search of a caption list looks for."""

from dataclasses import dataclass

from crawler.licences import LicenceFilter


@dataclass(frozen=True)
class Terms:
    """A caption matches a name if it holds one of its keywords, and none of its exclusions."""

    name: str
    keywords: tuple[str, ...]
    exclusions: tuple[str, ...] = ()

    @property
    def phrases(self) -> tuple[str, ...]:
        return *self.keywords, *self.exclusions


@dataclass(frozen=True)
class Criteria:
    """How many rows a name keeps, and what each must pass."""

    size: int
    licence: LicenceFilter = "any"
    min_side: int = 1
    safe_search: bool = True
