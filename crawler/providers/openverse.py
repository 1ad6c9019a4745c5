"""Openverse, without a key."""

import re
from typing import TYPE_CHECKING, Any

from crawler.licences import creative_commons
from crawler.politeness.budgets import Budget
from crawler.providers.base import ApiRequest, Cursor, Hits, Provider, Throttled
from processing.reasons import Refusal

if TYPE_CHECKING:
    from crawler.download.client import Reply

_PAGE_SIZE = 20
_DEPTH = 240
_LICENCES = {
    "commercial": {"license_type": "commercial"},
    "modify": {"license_type": "modification"},
    "commercial-modify": {"license_type": "commercial,modification"},
    "public-domain": {"license": "cc0,pdm"},
}


class Openverse(Provider):
    name = "openverse"
    default_url = "https://api.openverse.org/v1/images/"
    default_budget = Budget(1, per_minute=20, per_day=200)
    has_own_pages = True
    revision = 1  # Answers from before it may hold sensitive results that are not marked.
    notice = "imglean uses the Openverse API, and is not endorsed or certified by Openverse."

    def ask(self, query: str, cursor: Cursor) -> ApiRequest:
        parameters: dict[str, str | int] = {
            "q": query[:200],
            "page": cursor or 1,
            "page_size": _PAGE_SIZE,
            **_LICENCES.get(self.settings.licence, {}),
        }
        if not self.settings.safe_search:
            parameters["mature"] = "true"  # Any value turns the filter off, even "false".
        if "commons" in self.settings.sources:
            # Its Wikimedia results point at originals, which Wikimedia throttles hard.
            parameters["excluded_source"] = "wikimedia"
        return ApiRequest(parameters)

    def parse(self, answer: Any, query: str, cursor: Cursor) -> Hits:
        hits = [
            {
                "source": result.get("url"),
                "page_url": result.get("foreign_landing_url"),
                "title": result.get("title"),
                "tags": ", ".join(tag["name"] for tag in result.get("tags") or ()),
                "author": result.get("creator"),
                "licence": creative_commons(result["license"], result.get("license_version")),
                "licence_url": result.get("license_url"),
                "sensitive": ", ".join(result.get("unstable__sensitivity") or ())
                or ("mature" if result.get("mature") else None),
            }
            for result in answer["results"]
        ]
        page = cursor or 1
        has_more = hits and page < min(answer["page_count"], _DEPTH // _PAGE_SIZE)
        return Hits(hits, page + 1 if has_more else None)

    def explain(self, reply: "Reply") -> Refusal | None:
        wait = re.search(rb"available in ([0-9]{1,7}) second", reply.body)
        return Throttled("HTTP 429", float(wait[1])) if reply.status == 429 and wait else None
