"""A SearXNG instance of the user's own, for image search and web search."""

import re
from typing import TYPE_CHECKING, Any

from crawler.politeness.budgets import Budget
from crawler.providers.base import ApiRequest, Cursor, Hit, Hits, Provider
from processing.reasons import Reason, Refusal

if TYPE_CHECKING:
    from crawler.download.client import Reply

_ICON_SETS = {"lucide", "devicons"}
_HIGHLIGHTS = dict.fromkeys((0xE000, 0xE001))


class SearxngImages(Provider):
    name = "searxng"
    default_budget = Budget(1, per_minute=15)  # Faster gets the instance blocked upstream.
    has_own_pages = True
    category = "images"

    def ask(self, query: str, cursor: Cursor) -> ApiRequest:
        return ApiRequest(
            {
                "q": re.sub(r"(?<!\S)[!:<]+", "", query),  # Such words would be commands.
                "format": "json",
                "categories": self.category,
                "pageno": cursor or 1,
                "language": self.settings.language,
                "safesearch": 2 if self.settings.safe_search else 0,
            },
            path="" if self.url.name == "search" else "search",
        )

    def parse(self, answer: Any, query: str, cursor: Cursor) -> Hits:
        results = [result for result in answer["results"] if result.get("engine") not in _ICON_SETS]
        if not results and (down := answer.get("unresponsive_engines")):
            engines = ", ".join(f"{engine} ({why})" for engine, why in down)
            raise Refusal(Reason.BAD_ANSWER, f"its engines did not answer: {engines}")
        hits = [self.hit(result) for result in results]
        return Hits(hits, (cursor or 1) + 1 if hits else None)

    def hit(self, result: dict[str, Any]) -> Hit:
        return {
            "source": result.get("img_src"),
            "page_url": result.get("url"),
            "title": (result.get("title") or "").translate(_HIGHLIGHTS),
            "caption": (result.get("content") or "").translate(_HIGHLIGHTS),
            "author": result.get("author"),
        }

    def explain(self, reply: "Reply") -> Refusal | None:
        if reply.status == 403:
            detail = "HTTP 403: list json under search.formats in the instance's settings.yml"
            return Refusal(Reason.HTTP_ERROR, detail)
        if reply.status == 302:
            return Refusal(Reason.HTTP_ERROR, "HTTP 302: the instance's limiter refuses crawlers")
        return None


class SearxngWeb(SearxngImages):
    name = "searxng-web"
    finds = "pages"
    category = "general"

    def hit(self, result: dict[str, Any]) -> Hit:
        return {"page_url": result.get("url")}
