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
from crawler.messages import Result
from crawler.politeness.budgets import Budget
from crawler.urls import without_tracking
from processing.reasons import Reason, Refusal

if TYPE_CHECKING:
    from crawler.download.client import Call, Reply
    from crawler.keywords.names import Queries

# Row columns: `source` (the image), `page_url`, `title`, `author` and so on. A hit with
# `sensitive`, which says why, is refused under safe search.
Hit = dict[str, Any]
Cursor = Any  # Any JSON value. None asks for the first page.
Finds = Literal["images", "pages", "facts"]  # Facts serve another provider, and are no source.


class Search(NamedTuple):
    """One page of one provider's results for one query."""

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
class ApiRequest:
    """An API request. With `json` it is a POST."""

    parameters: Mapping[str, str | int] = field(default_factory=dict)
    path: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    json: object = None


def with_position(query: str, position: tuple[float, float]) -> str:
    """The query with a latitude and longitude after it, which `split_position` takes off."""
    return f"{query} @{position[0]:.5f},{position[1]:.5f}"


def split_position(query: str) -> tuple[str, tuple[str, str] | None]:
    found = re.fullmatch(r"(.*) @(-?\d+\.\d{5}),(-?\d+\.\d{5})", query, re.DOTALL)
    return (found[1], (found[2], found[3])) if found else (query, None)


class Hits(NamedTuple):
    """One page of results. A result without an address may stay in: it is counted and left out."""

    hits: list[Hit]
    next: Cursor = None  # None on the last page.


class Throttled(Refusal):
    """The service asks for a pause in its answer's body."""

    def __init__(self, detail: str, seconds: float) -> None:
        super().__init__(Reason.THROTTLED, detail)
        self.seconds = seconds


class Provider(ABC):
    """A search service. A subclass sets `name` and `default_url`, and writes `ask` and `parse`."""

    name: ClassVar[str]
    # Providers of one service share its budget and its settings. The default is the name.
    service: ClassVar[str]
    default_url: ClassVar[str | None] = None  # If None, it is read from the variable SERVICE_URL.
    default_budget: ClassVar[Budget] = Budget(1, per_minute=60)
    finds: ClassVar[Finds] = "images"
    # Whether an image result's own page is worth reading, for context and for other images.
    has_own_pages: ClassVar[bool] = False
    # Whether related keywords add anything to a search for the name itself.
    takes_keywords: ClassVar[bool] = True
    # Whether it takes a query `with_position`, and then gives only geotagged photos near there.
    searches_near: ClassVar[bool] = False
    # Whether each web result has the `title` and `opening` of an article, to judge its topic by.
    gives_openings: ClassVar[bool] = False
    needs_contact: ClassVar[bool] = False
    # The environment variable that holds the key, and the query parameter or header that carries
    # it. The key is added as a request is sent, so that no log or middleware sees it.
    key_variable: ClassVar[str | None] = None
    key_parameter: ClassVar[str | None] = None
    key_header: ClassVar[str | None] = None
    # A provider that looks up the credits of the images on this one's pages.
    credits: ClassVar[str | None] = None
    notice: ClassVar[str | None] = None  # Shown to the user, where the service's terms ask it.
    sample_query: ClassVar[str] = "chair"  # Something that `imglean doctor` can expect to find.
    revision: ClassVar[int] = 0  # Raise it when answers that runs have stored must not be reused.

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "name") and not hasattr(cls, "service"):
            cls.service = cls.name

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
            self.default_budget,
            **own.model_dump(include={"per_minute", "per_day"}, exclude_none=True),
        )
        self.key = os.environ.get(self.key_variable or "", "").strip()
        if self.key_variable and not re.fullmatch(r"[!-~]+", self.key):
            raise InputError(f"{self.name} needs its key in the variable {self.key_variable}.")

    @classmethod
    def lookups(cls) -> "tuple[type[Provider], ...]":
        """The providers that serve this one, and are set up with it."""
        return ()

    @property
    def group(self) -> str:
        """The name of the budget that its requests are charged to."""
        return f"{self.service} api"

    @property
    def is_public_service(self) -> bool:
        """Whether requests go to the real service, and not to a mirror or an own instance."""
        default = (self.default_url or "").replace("{language}", self.settings.language)
        return self.url.host == URL(default).host

    @abstractmethod
    def ask(self, query: str, cursor: Cursor) -> ApiRequest:
        """The request for one page of results."""

    @abstractmethod
    def parse(self, answer: Any, query: str, cursor: Cursor) -> Hits:
        """The hits in a decoded JSON answer, and the cursor of the next page.

        May raise `Refusal`. An answer of another form is reported as a change in the service.
        """

    def explain(self, reply: "Reply") -> Refusal | None:
        """A better account of an HTTP error than its status gives."""
        return None

    def search(self, query: str, cursor: Cursor = None) -> Search:
        settings = self.settings
        filters = f"{settings.language} {settings.licence} {settings.safe_search}"
        filters += f" {self.revision}" if self.revision else ""
        return Search(self.name, query, cursor, filters)

    def subject_searches(self, queries: "Queries") -> list[Search]:
        """Searches for the name's exact sense, by the identifiers that its article gave."""
        return []

    def call(self, search: Search) -> "Call":
        """The HTTP request for a search, without its credentials."""
        from crawler.download.client import Call  # The driver has no use for aiohttp.

        ask = self.ask(search.query, search.cursor)
        url = (self.url / ask.path if ask.path else self.url).with_query(ask.parameters)
        url = url.with_user(None)
        headers = {"Accept": "application/json", **ask.headers}
        if ask.json is None:
            return Call(url, self.settings.max_bytes, headers)
        headers["Content-Type"] = "application/json"
        return Call(url, self.settings.max_bytes, headers, "POST", orjson.dumps(ask.json))

    def with_credentials(self, call: "Call") -> "Call":
        """The call with the key, and any password in the service's URL, if it goes there."""
        if call.url.origin() != self.url.origin():
            return call
        url = call.url.with_user(self.url.user).with_password(self.url.password)
        if self.key_parameter:
            url = url.update_query({self.key_parameter: self.key})
        key_header = {self.key_header: self.key} if self.key_header else {}
        return replace(call, url=url, headers={**(call.headers or {}), **key_header})

    def read(self, search: Search, reply: "Reply") -> Result:
        """The usable `hits` of a reply, and the `next` cursor. Raises `Refusal`."""
        try:
            hits, cursor = self.parse(orjson.loads(reply.body), search.query, search.cursor)
            return {"hits": self._usable([_tidied(hit) for hit in hits]), "next": cursor}
        except Throttled as throttled:
            raise Throttled(throttled.detail, reply.retry_after or throttled.seconds) from None
        except orjson.JSONDecodeError:
            raise Refusal(Reason.SERVER_ERROR, "the answer is not JSON") from None
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            detail = f"the answer has an unknown form ({type(error).__name__}: {error})"
            raise Refusal(Reason.BAD_ANSWER, detail) from None

    def _usable(self, hits: list[Hit]) -> list[Hit]:
        """The hits that have a web address. If none has, the service's answers have changed."""
        if self.finds == "facts":
            return hits
        column = "source" if self.finds == "images" else "page_url"
        usable = [hit for hit in hits if hit.get(column, "").lower().startswith("http")]
        if hits and not usable:
            detail = f"none of its {len(hits)} results has a usable address"
            raise Refusal(Reason.BAD_ANSWER, detail)
        return usable

    def redact(self, text: str) -> str:
        """The text without the key."""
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
