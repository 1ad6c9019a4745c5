"""Google's image results, through Serper."""

from typing import TYPE_CHECKING, Any

from crawler.manners.budgets import Budget
from crawler.providers.base import Ask, Cursor, Hits, Provider
from processing.reasons import Reason, Refusal

if TYPE_CHECKING:
    from crawler.download.client import Reply


class Serper(Provider):
    name = service = "serper"
    default_url = "https://google.serper.dev/images"
    default_budget = Budget(2, per_minute=300)
    has_own_pages = True
    key_variable = "SERPER_API_KEY"

    def ask(self, query: str, cursor: Cursor) -> Ask:
        body = {"q": query, "num": 100, "page": cursor or 1, "hl": self.settings.language}
        if self.settings.safe_search:
            body["safe"] = "active"
        return Ask(headers={"X-API-KEY": self.key}, json=body)

    def parse(self, answer: Any, query: str, cursor: Cursor) -> Hits:
        if "images" not in answer and "message" in answer:
            raise Refusal(Reason.BAD_ANSWER, str(answer["message"]))
        hits = [
            {
                "source": image["imageUrl"],
                "page_url": image.get("link"),
                "title": image.get("title"),
            }
            for image in answer["images"]
            if image.get("imageUrl")
        ]
        return Hits(hits, (cursor or 1) + 1 if hits else None)

    def explain(self, reply: "Reply") -> Refusal | None:
        if reply.status not in (400, 401, 403):
            return None
        said = reply.body.decode("utf-8", "replace")
        return Refusal(Reason.HTTP_ERROR, f"HTTP {reply.status}, check the key and credits: {said}")
