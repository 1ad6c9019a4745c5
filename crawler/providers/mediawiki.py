"""Wikimedia Commons and Wikipedia, through MediaWiki's action API."""

import re
from abc import abstractmethod
from typing import Any

from crawler.keywords.articles import read_article
from crawler.keywords.list_pages import listed_names
from crawler.manners.budgets import Budget
from crawler.pages.visible import html_to_text
from crawler.providers.base import Ask, Busy, Cursor, Hit, Hits, Provider, split_position
from processing.reasons import Reason, Refusal

_BUSY = ("maxlag", "ratelimited", "cirrussearch-too-busy-error", "cirrussearch-backend-error")
_MAX_QUERY = 240  # The limit is 300, with the keywords that are added.
_USUAL: dict[str, str | int] = {"format": "json", "formatversion": 2, "maxlag": 5}
_FILE_DETAILS = {
    "iiprop": "url|size|mime|extmetadata",
    "iiurlwidth": 960,  # One of the fixed thumbnail widths.
    "iiextmetadatalanguage": "en",
    "iiextmetadatafilter": "ObjectName|ImageDescription|Artist|Credit|Categories|"
    "LicenseShortName|LicenseUrl|GPSLatitude|GPSLongitude",
}

Page = dict[str, Any]


class MediaWiki(Provider):
    default_budget = Budget(1, per_minute=200, rest_after_slow_answer=5)
    needs_contact = True

    @property
    def group(self) -> str:
        return "wikimedia api"  # The limits cover all of Wikimedia's sites together.

    @abstractmethod
    def parameters(self, query: str) -> dict[str, Any]: ...

    @abstractmethod
    def hit(self, page: Page, query: str) -> Hit | None: ...

    def ask(self, query: str, cursor: Cursor) -> Ask:
        cursor = cursor or {}
        parameters = {"action": "query", **_USUAL}
        parameters |= self.parameters(query) | cursor.get("continue", {})
        if cursor.get("unscaled"):
            parameters.pop("iiurlwidth", None)
        return Ask(parameters)

    def parse(self, answer: Any, query: str, cursor: Cursor) -> Hits:
        cursor = cursor or {}
        if error := answer.get("error"):
            if error["code"] == "urlparamnormal" and not cursor.get("unscaled"):
                # One file that cannot be scaled fails its whole batch.
                return Hits([], {**cursor, "unscaled": True})
            if error["code"] == "cirrussearch-offset-too-large":
                return Hits([])
            detail = f"{error['code']}: {error.get('info', '')}"
            raise Busy(detail, 5) if error["code"] in _BUSY else Refusal(Reason.BAD_ANSWER, detail)
        if "batchcomplete" not in answer and "continue" not in answer:
            raise KeyError("batchcomplete")

        # An incomplete batch lists the same pages again, with other properties.
        pages: dict[str, Page] = dict(cursor.get("pages", {}))
        listed = answer.get("query", {}).get("pages", [])
        for page in listed.values() if isinstance(listed, dict) else listed:
            pages[page["title"]] = pages.get(page["title"], {}) | page
        if "batchcomplete" not in answer:
            return Hits([], {**cursor, "continue": answer["continue"], "pages": pages})
        ranked = sorted(pages.values(), key=lambda page: page.get("index", 0))
        hits = [hit for page in ranked if (hit := self.hit(page, query))]
        return Hits(hits, {"continue": answer["continue"]} if "continue" in answer else None)


class Commons(MediaWiki):
    name = service = "commons"
    default_url = "https://commons.wikimedia.org/w/api.php"
    searches_near = True

    def parameters(self, query: str) -> dict[str, Any]:
        query, near = split_position(query)
        words = f"{_plain(query)} filetype:bitmap" + (
            f" nearcoord:1km,{','.join(near)}" if near else ""
        )
        return {
            **_search(words, namespace=6, limit=50),  # One answer makes at most 50 thumbnails.
            "prop": "imageinfo|coordinates",
            "colimit": "max",
            **_FILE_DETAILS,
        }

    def hit(self, page: Page, query: str) -> Hit | None:
        return _file_hit(page)


class Wikipedia(MediaWiki):
    name = service = "wikipedia"
    default_url = "https://{language}.wikipedia.org/w/api.php"
    finds = "pages"
    credits = "wikipedia-files"

    def parameters(self, query: str) -> dict[str, Any]:
        return {**_search(_plain(query), namespace=0, limit=20), "prop": "info", "inprop": "url"}

    def hit(self, page: Page, query: str) -> Hit | None:
        return {"page_url": page["fullurl"]}


class FileCredits(Wikipedia):
    """The credits of an article's pictures, which its page does not show.

    The query is file titles joined by bars.
    """

    name = "wikipedia-files"

    def parameters(self, query: str) -> dict[str, Any]:
        return {"titles": query, "prop": "imageinfo", **_FILE_DETAILS}

    def hit(self, page: Page, query: str) -> Hit | None:
        hit = _file_hit(page)
        return hit and {**hit, "file": page["title"].partition(":")[2]}


class ArticleText(Wikipedia):
    """The article under a name, as a source of keywords."""

    name = "wikipedia-article"

    def parameters(self, query: str) -> dict[str, Any]:
        return {
            "titles": query.replace("|", " "),
            "redirects": 1,
            "prop": "extracts|pageprops",
            "explaintext": 1,
            "ppprop": "disambiguation",
        }

    def hit(self, page: Page, query: str) -> Hit | None:
        if "disambiguation" in page.get("pageprops", {}) or not page.get("extract"):
            return None
        return {"article": read_article(query, page["extract"])}


class ArticlePosition(Wikipedia):
    """Where the article under a name says that its subject is."""

    name = "wikipedia-position"

    def parameters(self, query: str) -> dict[str, Any]:
        return {"titles": query.replace("|", " "), "redirects": 1, "prop": "coordinates"}

    def hit(self, page: Page, query: str) -> Hit | None:
        on_earth = (it for it in page.get("coordinates", ()) if it.get("globe", "earth") == "earth")
        return next(({"lat": it["lat"], "lon": it["lon"]} for it in on_earth), None)


class ListPage(Wikipedia):
    """The names that a list article links to."""

    name = "wikipedia-list"

    def ask(self, query: str, cursor: Cursor) -> Ask:
        return Ask({**_USUAL, "action": "parse", "page": query, "redirects": 1, "prop": "text"})

    def parse(self, answer: Any, query: str, cursor: Cursor) -> Hits:
        if answer.get("error", {}).get("code") in ("missingtitle", "invalidtitle"):
            return Hits([])
        if "error" in answer:
            return super().parse(answer, query, cursor)
        return Hits([{"name": it} for it in listed_names(answer["parse"]["text"])])


def _search(words: str, namespace: int, limit: int) -> dict[str, Any]:
    return {
        "generator": "search",
        "gsrwhat": "text",
        "gsrnamespace": namespace,
        "gsrlimit": limit,
        "gsrsearch": words,
    }


def _plain(query: str) -> str:
    """Without the characters and words that the search engine reads as operators."""
    return " ".join(re.sub(r'[:"*?~\\]|(?<!\S)[-!]+', " ", query.lower()).split())[:_MAX_QUERY]


def _file_hit(page: Page) -> Hit | None:
    if not page.get("imageinfo"):
        return None
    info = page["imageinfo"][0]
    metadata = info.get("extmetadata") or {}  # PHP writes an empty object as a list.

    def text(key: str) -> str:
        return html_to_text(str(metadata.get(key, {}).get("value", "")))

    position = (page.get("coordinates") or [{}])[0]
    file_name = page["title"].partition(":")[2]
    return {
        "source": info.get("thumburl") or info["url"],
        "page_url": info.get("descriptionurl"),
        "page_title": page["title"],
        "title": text("ObjectName") or file_name.rpartition(".")[0],
        "caption": text("ImageDescription"),
        "tags": text("Categories").replace("|", ", "),
        "author": text("Artist") or text("Credit"),
        "licence": text("LicenseShortName"),
        "licence_url": text("LicenseUrl"),
        "lat": position.get("lat", _degrees(text("GPSLatitude"))),
        "lon": position.get("lon", _degrees(text("GPSLongitude"))),
    }


def _degrees(text: str) -> str | None:
    return text if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text) else None
