"""Wikimedia Commons and Wikipedia, through MediaWiki's action API."""

import re
from abc import abstractmethod
from typing import Any, ClassVar

from crawler.keywords.articles import read_article
from crawler.keywords.list_pages import listed_names
from crawler.keywords.names import Queries
from crawler.pages.visible import html_to_text
from crawler.politeness.budgets import Budget
from crawler.providers.base import (
    ApiRequest,
    Cursor,
    Finds,
    Hit,
    Hits,
    Provider,
    Search,
    Throttled,
    split_position,
)
from crawler.wikimedia_urls import THUMBNAIL_WIDTHS, as_thumbnail
from processing.reasons import Reason, Refusal
from processing.text.words import name_stems

_THROTTLING_CODES = (
    "maxlag",
    "ratelimited",
    "cirrussearch-too-busy-error",
    "cirrussearch-backend-error",
)
_MAX_QUERY = 240  # The limit is 300, with the keywords that are added.
_COMMON_PARAMETERS: dict[str, str | int] = {"format": "json", "formatversion": 2, "maxlag": 5}
_FILE_DETAILS = {
    "iiprop": "url|size|mime|extmetadata",
    "iiurlwidth": THUMBNAIL_WIDTHS[0],
    "iiextmetadatalanguage": "en",
    "iiextmetadatafilter": "ObjectName|ImageDescription|Artist|Credit|Categories|"
    "LicenseShortName|LicenseUrl|GPSLatitude|GPSLongitude",
}

# Commons has no safe search. Its categories name explicit content, and say when it is art.
_EXPLICIT = re.compile(
    r"\b(nud(e|es|ity|ism|ists?)|naked (wo)?m[ae]n|topless|porn\w*|erotic\w*|bdsm|masturbat\w+|"
    r"sex (toys?|positions?|practices)|sexual (intercourse|acts?|penetration)|(oral|anal) sex|"
    r"human (\w+ )?(genitalia|penis|sexuality|corpses)|vulvas?|ejaculation)\b"
)
_ART = re.compile(r"\b(art|paintings?|sculptures?|statues?|reliefs?|drawings?|prints?)\b")

Page = dict[str, Any]


class MediaWiki(Provider):
    """Paging and errors of `action=query`. A subclass gives its parameters and reads a page."""

    default_budget = Budget(1, per_minute=200, rest_after_slow_answer=5)
    needs_contact = True
    revision = 1  # Answers from before it point at originals, and mark nothing as sensitive.

    @property
    def group(self) -> str:
        return "wikimedia api"  # The limits cover all of Wikimedia's sites together.

    @abstractmethod
    def parameters(self, query: str) -> dict[str, Any]:
        """The generator and the properties to ask for."""

    @abstractmethod
    def hit(self, page: Page, query: str) -> Hit | None:
        """The hit for one entry of `query.pages`, or None to leave it out."""

    def ask(self, query: str, cursor: Cursor) -> ApiRequest:
        cursor = cursor or {}
        parameters = {"action": "query", **_COMMON_PARAMETERS}
        parameters |= self.parameters(query) | cursor.get("continue", {})
        if "search" in cursor:  # In the search engine's own syntax, in place of the query.
            parameters["gsrsearch"] = cursor["search"]
        if cursor.get("unscaled"):
            parameters.pop("iiurlwidth", None)
        return ApiRequest(parameters)

    def parse(self, answer: Any, query: str, cursor: Cursor) -> Hits:
        cursor = cursor or {}
        if error := answer.get("error"):
            if error["code"] == "urlparamnormal" and not cursor.get("unscaled"):
                # One file that cannot be scaled fails its whole batch.
                return Hits([], {**cursor, "unscaled": True})
            if error["code"] == "cirrussearch-offset-too-large":
                return Hits([])
            detail = f"{error['code']}: {error.get('info', '')}"
            raise (
                Throttled(detail, 5)
                if error["code"] in _THROTTLING_CODES
                else Refusal(Reason.BAD_ANSWER, detail)
            )
        if "batchcomplete" not in answer and "continue" not in answer:
            raise KeyError("batchcomplete")

        # An incomplete batch lists the same pages again, with other properties.
        pages: dict[str, Page] = dict(cursor.get("pages", {}))
        listed = answer.get("query", {}).get("pages", [])
        for page in listed.values() if isinstance(listed, dict) else listed:
            pages[page["title"]] = pages.get(page["title"], {}) | page
        following = dict(answer.get("continue", {}))
        # An answer about one file offers the file's older versions, which are not wanted.
        if following.pop("iistart", None) and following.keys() <= {"continue"}:
            following = {}
        if following and "batchcomplete" not in answer:
            return Hits([], {**cursor, "continue": following, "pages": pages})
        ranked = sorted(pages.values(), key=lambda page: page.get("index", 0))
        hits = [hit for page in ranked if (hit := self.hit(page, query)) is not None]
        kept = {"search": cursor["search"]} if "search" in cursor else {}
        return Hits(hits, kept | {"continue": following} if following else None)


class Commons(MediaWiki):
    name = "commons"
    default_url = "https://commons.wikimedia.org/w/api.php"
    searches_near = True

    def subject_searches(self, queries: Queries) -> list[Search]:
        """The files that depict the name's Wikidata item, and those in its category."""
        item, category = queries.wikidata_item, queries.commons_category
        terms = [f"custommatch:depicts_or_linked_from={item}"] if item else []
        terms += [f'incategory:"{category}"'] if category else []
        return [self.search(queries.name, {"search": f"{term} filetype:bitmap"}) for term in terms]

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
        hit = _file_hit(page)
        # Pages come without details when a file was deleted, or when the API has changed.
        return _marked_if_explicit(hit, query) if hit else {}


class Wikipedia(MediaWiki):
    name = "wikipedia"
    default_url = "https://{language}.wikipedia.org/w/api.php"
    finds: ClassVar[Finds] = "pages"
    credits = "wikipedia-files"
    gives_openings = True

    @classmethod
    def lookups(cls) -> tuple[type[Provider], ...]:
        return ArticleText, FileCredits, ListPage

    def parameters(self, query: str) -> dict[str, Any]:
        return {
            **_search(_plain(query), namespace=0, limit=20),  # One answer gives 20 openings.
            "prop": "info|extracts|pageprops",
            "inprop": "url",
            "exintro": 1,
            "explaintext": 1,
            "exchars": 400,
            "ppprop": "disambiguation",
        }

    def hit(self, page: Page, query: str) -> Hit | None:
        if "disambiguation" in page.get("pageprops", {}):
            return None
        opening = page.get("extract")
        return {"page_url": page.get("fullurl"), "title": page["title"], "opening": opening}


class FileCredits(Wikipedia):
    """The credits of an article's pictures, which its page does not show.

    The query is file titles joined by bars.
    """

    name = "wikipedia-files"
    finds = "facts"

    def parameters(self, query: str) -> dict[str, Any]:
        return {"titles": query, "prop": "imageinfo", **_FILE_DETAILS}

    def hit(self, page: Page, query: str) -> Hit | None:
        hit = _file_hit(page)
        return hit and {**_marked_if_explicit(hit, ""), "file": page["title"].partition(":")[2]}


class ArticleText(Wikipedia):
    """The article under a name, as a source of keywords and of identifiers on Commons."""

    name = "wikipedia-article"
    finds = "facts"

    def parameters(self, query: str) -> dict[str, Any]:
        return {
            "titles": query.replace("|", " "),
            "redirects": 1,
            "prop": "extracts|pageprops|iwlinks",
            "explaintext": 1,
            "ppprop": "disambiguation|wikibase_item",
            "iwlimit": "max",
        }

    def hit(self, page: Page, query: str) -> Hit | None:
        if "disambiguation" in page.get("pageprops", {}) or not page.get("extract"):
            return None
        item = page.get("pageprops", {}).get("wikibase_item", "")
        return {
            "article": read_article(query, page["extract"]),
            "title": page["title"],
            "item": item if re.fullmatch(r"Q[0-9]+", item) else None,
            "category": _commons_category(page),
        }


class ArticlePosition(Wikipedia):
    """Where the article under a name says that its subject is."""

    name = "wikipedia-position"
    finds = "facts"

    def parameters(self, query: str) -> dict[str, Any]:
        return {"titles": query.replace("|", " "), "redirects": 1, "prop": "coordinates"}

    def hit(self, page: Page, query: str) -> Hit | None:
        for position in page.get("coordinates", ()):
            if position.get("globe", "earth") == "earth":
                return {"lat": position["lat"], "lon": position["lon"]}
        return None


class ListPage(Wikipedia):
    """The names that a list article links to."""

    name = "wikipedia-list"
    finds = "facts"

    def ask(self, query: str, cursor: Cursor) -> ApiRequest:
        return ApiRequest(
            {**_COMMON_PARAMETERS, "action": "parse", "page": query, "redirects": 1, "prop": "text"}
        )

    def parse(self, answer: Any, query: str, cursor: Cursor) -> Hits:
        if answer.get("error", {}).get("code") in ("missingtitle", "invalidtitle"):
            return Hits([])
        if "error" in answer:
            return super().parse(answer, query, cursor)
        return Hits([{"name": name} for name in listed_names(answer["parse"]["text"])])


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


def _commons_category(page: Page) -> str | None:
    """The Commons category that an article links to, if it is named like the article."""
    subject = set(name_stems(page["title"].partition(" (")[0]))
    for link in page.get("iwlinks", ()):
        namespace, _, category = str(link["title"]).replace("_", " ").partition(":")
        is_plain = len(category) < _MAX_QUERY and not re.search(r'["\\|#]', category)
        is_category = link["prefix"] in ("c", "commons") and namespace.lower() == "category"
        if is_category and is_plain and set(name_stems(category.partition(" (")[0])) == subject:
            return category
    return None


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
        # For a narrow file `thumburl` is the original, and originals are throttled far harder.
        "source": as_thumbnail(info.get("thumburl") or info.get("url", ""), info.get("width")),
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


def _marked_if_explicit(hit: Hit, query: str) -> Hit:
    """Marks a file as sensitive if a category says so, unless the query asks for that very word."""
    for category in hit["tags"].lower().split(", "):
        found = _EXPLICIT.search(category)
        if found and not _ART.search(category) and found[0] not in query.lower():
            return hit | {"sensitive": f"in the category {category!r}"}
    return hit


def _degrees(text: str) -> str | None:
    return text if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text) else None
