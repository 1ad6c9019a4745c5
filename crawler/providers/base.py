"""What a search service must supply. Providers build calls and read answers; they send nothing."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple
from urllib.parse import quote_plus

import orjson
from yarl import URL

from cluster.errors import InputError
from crawler.config import CrawlSettings, ProviderSettings
from crawler.manners.budgets import Budget
from crawler.messages import Result
from crawler.urls import without_tracking
from processing.reasons import Reason, Refusal

if TYPE_CHECKING:
    from crawler.download.client import Call, Reply

# Row columns: `source` (the image), `page_url`, `title`, `author` and so on.
Hit = dict[str, Any]
Cursor = Any  # Any JSON value. None asks for the first page.


class Search(NamedTuple):
    provider: str
    query: str
    cursor: Cursor = None
    filters: str = ""  # Stored answers are reused only under the same filters.

    @property
    def key(self) -> str:
        return orjson.dumps(tuple(self), option=orjson.OPT_SORT_KEYS).decode()

    @staticmethod
    def from_key(key: str) -> "Search":
        return Search(*orjson.loads(key))


@dataclass(frozen=True)
class Ask:
    """An API request. With `json` it is a POST."""

    parameters: Mapping[str, str | int] = field(default_factory=dict)
    path: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    json: object = None


def with_position(query: str, position: tuple[float, float]) -> str:
    return f"{query} @{position[0]:.5f},{position[1]:.5f}"


def split_position(query: str) -> tuple[str, tuple[str, str] | None]:
    found = re.fullmatch(r"(.*) @(-?\d+\.\d{5}),(-?\d+\.\d{5})", query, re.DOTALL)
    return (found[1], (found[2], found[3])) if found else (query, None)


class Hits(NamedTuple):
    hits: list[Hit]
    next: Cursor = None  # None on the last page.


class Busy(Refusal):
    """The service asks for a pause in its answer's body."""

    def __init__(self, detail: str, seconds: float) -> None:
        super().__init__(Reason.THROTTLED, detail)
        self.seconds = seconds


class Provider(ABC):
    name: ClassVar[str]
    service: ClassVar[str]  # Providers of one service share its budget and its settings.
    default_url: ClassVar[str | None]
    default_budget: ClassVar[Budget]
    finds: ClassVar[Literal["images", "pages"]] = "images"
    # Whether an image result's own page is worth reading, for context and for other images.
    has_own_pages: ClassVar[bool] = False
    # Whether related keywords add anything to a search for the name itself.
    takes_keywords: ClassVar[bool] = True
    # Whether it takes a query `with_position`, and then gives only geotagged photos near there.
    searches_near: ClassVar[bool] = False
    needs_contact: ClassVar[bool] = False
    key_variable: ClassVar[str | None] = None
    # A provider that looks up the credits of the images on this one's pages.
    credits: ClassVar[str | None] = None
    notice: ClassVar[str | None] = None

    def __init__(self, settings: CrawlSettings) -> None:
        self.settings = settings
        own = settings.providers.get(self.service, ProviderSettings())
        variable = f"{self.service.upper()}_URL"
        url = own.url or self.default_url or os.environ.get(variable, "")
        self.url = URL(str(url).replace("{language}", settings.language))
        if self.url.scheme not in ("http", "https") or not self.url.host:
            raise InputError(
                f"{self.name} needs your instance's http or https address in {variable} "
                f"or in the setting crawl.providers.{self.service}.url."
            )
        self.budget = replace(
            self.default_budget, **own.model_dump(exclude={"url"}, exclude_none=True)
        )
        self.key = os.environ.get(self.key_variable or "", "").strip()
        if self.key_variable and not re.fullmatch(r"[!-~]+", self.key):
            raise InputError(f"{self.name} needs its key in the variable {self.key_variable}.")

    @property
    def group(self) -> str:
        return f"{self.service} api"

    @abstractmethod
    def ask(self, query: str, cursor: Cursor) -> Ask: ...

    @abstractmethod
    def parse(self, answer: Any, query: str, cursor: Cursor) -> Hits:
        """May raise `Refusal`. An answer of another form is reported as a change in the service."""

    def explain(self, reply: "Reply") -> Refusal | None:
        """A better account of an HTTP error than its status gives."""
        return None

    def search(self, query: str, cursor: Cursor = None) -> Search:
        settings = self.settings
        filters = f"{settings.language} {settings.licence} {settings.safe_search}"
        return Search(self.name, query, cursor, filters)

    def call(self, search: Search) -> "Call":
        from crawler.download.client import Call  # The driver has no use for aiohttp.

        ask = self.ask(search.query, search.cursor)
        url = (self.url / ask.path if ask.path else self.url).with_query(ask.parameters)
        headers = {"Accept": "application/json", **ask.headers}
        if ask.json is None:
            return Call(url, self.settings.max_bytes, headers)
        headers["Content-Type"] = "application/json"
        return Call(url, self.settings.max_bytes, headers, "POST", orjson.dumps(ask.json))

    def read(self, search: Search, reply: "Reply") -> Result:
        try:
            hits, cursor = self.parse(orjson.loads(reply.body), search.query, search.cursor)
            return {"hits": [_tidied(hit) for hit in hits], "next": cursor}
        except Busy as busy:
            raise Busy(busy.detail, reply.retry_after or busy.seconds) from None
        except orjson.JSONDecodeError:
            raise Refusal(Reason.SERVER_ERROR, "the answer is not JSON") from None
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            detail = f"the answer has an unknown form ({type(error).__name__}: {error})"
            raise Refusal(Reason.BAD_ANSWER, detail) from None

    def redact(self, text: str) -> str:
        for form in (self.key, quote_plus(self.key)) if self.key else ():
            text = text.replace(form, "[key]")
        return text


def _tidied(hit: Hit) -> Hit:
    """Only the values that are there, each of its column's type."""
    tidy: Hit = {}
    for column, value in hit.items():
        if value is None or value == "":
            continue
        if column in ("source", "page_url"):
            tidy[column] = without_tracking(f"https:{value}" if value[:2] == "//" else value)
        elif column in ("lat", "lon"):
            tidy[column] = float(value)
        else:
            tidy[column] = value if isinstance(value, dict) else str(value)[:2000]
    return tidy
