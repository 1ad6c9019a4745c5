"""The typed settings of a crawl. Scrapy's own are in `crawler.settings`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, IPvAnyNetwork, field_validator

from crawler.licences import LicenceFilter
from crawler.providers import DEFAULT_SOURCES
from processing.images.limits import MAX_PIXELS, PIXEL_CEILING

MAX_LIMIT = 100_000


class Section(BaseModel):
    """A group of settings, which refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ProviderSettings(Section):
    """Overrides for a mirror or a server of one's own. Unset values are the service's."""

    url: HttpUrl | None = None
    per_minute: float | None = Field(None, gt=0)
    per_day: int | None = Field(None, gt=0)
    plugin: str | None = None  # A provider class of one's own, as `module:Class`.


class CrawlSettings(Section):
    """The `crawl` section. docs/settings.md explains each key."""

    limit: int = Field(300, ge=1, le=MAX_LIMIT)
    sources: tuple[str, ...] = Field(DEFAULT_SOURCES, min_length=1)
    keywords: int = Field(10, ge=1, le=10)
    download_wordnet: bool = True
    language: str = Field("en", pattern=r"^[a-z]{2,3}(-[a-z]+)*$")
    licence: LicenceFilter = "any"
    safe_search: bool = True
    modes: tuple[Literal["image", "page", "neighbour"], ...] = Field(
        ("image", "page", "neighbour"), min_length=1
    )
    images_per_page: int = Field(12, ge=1, le=500)
    seed_depth: int = Field(1, ge=0)
    seed_pages: int = Field(100, ge=1, le=10_000)

    resize: int | None = Field(None, ge=1)
    jpeg_quality: int = Field(95, ge=1, le=100)

    max_bytes: int = Field(40_000_000, ge=1)
    max_page_bytes: int = Field(8_000_000, ge=1)
    max_pixels: int = Field(MAX_PIXELS, ge=1, le=PIXEL_CEILING)
    max_redirects: int = Field(5, ge=0, le=20)
    timeout: float = Field(30, gt=0)
    retries: int = Field(2, ge=0, le=10)
    max_wait: float = Field(120, ge=0)
    commit_seconds: float = Field(20, gt=0, le=50)  # The most downloading that a kill can waste.
    connections_per_host: int = Field(4, ge=1, le=4)
    connections_per_worker: int = Field(128, ge=1, le=4096)

    contact: str | None = None
    allow_network: tuple[IPvAnyNetwork, ...] = ()
    # A run never stores these: one may hold a password, and the other names code to run.
    proxy: HttpUrl | None = Field(None, exclude=True)
    scrapy_settings: str | None = Field(None, exclude=True)  # The name of a Python module.
    providers: dict[str, ProviderSettings] = {}

    @field_validator("sources", "modes", "allow_network", mode="before")
    @classmethod
    def _split_commas(cls, value: object) -> object:
        values = [value] if isinstance(value, str) else value
        if not isinstance(values, list | tuple):
            return value
        parts = (part.strip().lower() for text in values for part in str(text).split(","))
        return tuple(dict.fromkeys(filter(None, parts)))

    @property
    def caps(self) -> str:
        """A download refused for passing a cap is tried again only once this changes."""
        return f"{self.max_bytes} {self.max_pixels} {self.max_redirects}"
