"""Google's image results, through Serper."""

from typing import TYPE_CHECKING, Any

from crawler.politeness.budgets import Budget
from crawler.providers.base import ApiRequest, Cursor, Hits, Provider
from processing.reasons import Reason, Refusal

if TYPE_CHECKING:
    from crawler.download.client import Reply


class Serper(Provider):
    name = "serper"
    default_url = "https://google.serper.dev/images"
    default_budget = Budget(2, per_minute=300)
    has_own_pages = True
    key_variable = "SERPER_API_KEY"
    key_header = "X-API-KEY"

    def ask(self, query: str, cursor: Cursor) -> ApiRequest:
        body = {"q": query, "num": 100, "page": cursor or 1, "hl": self.settings.language}
        if self.settings.safe_search:
            body["safe"] = "active"
        return ApiRequest(json=body)

    def parse(self, answer: Any, query: str, cursor: Cursor) -> Hits:
        if "images" not in answer and "message" in answer:
            raise Refusal(Reason.BAD_ANSWER, str(answer["message"]))
        hits = [
            {
                "source": image.get("imageUrl"),
                "page_url": image.get("link"),
                "title": image.get("title"),
            }
            for image in answer["images"]
        ]
        return Hits(hits, (cursor or 1) + 1 if hits else None)

    def explain(self, reply: "Reply") -> Refusal | None:
        if reply.status not in (400, 401, 403):
            return None
        said = reply.body.decode("utf-8", "replace")
        return Refusal(Reason.HTTP_ERROR, f"HTTP {reply.status}, check the key and credits: {said}")
