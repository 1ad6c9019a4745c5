"""The names on a Wikipedia list page, such as "List of sculptors"."""

import re
from urllib.parse import unquote, urlsplit

from crawler.pages.visible import Element, parse_html

_NOT_CONTENT = re.compile(
    r"\b(navbox|sidebar|toc|references|reflist|gallery|hatnote|infobox|metadata|thumb|reference)\b"
)
_AFTERWORDS = re.compile(
    r"see also|references|notes|external links|further reading|sources|bibliography"
)
_NOT_NAMES = re.compile(r"(Lists?|Outline|Index) of |\w+:\S|\d+( BC)?$")
_RED_LINK = " (page does not exist)"


def page_title(page: str) -> tuple[str, str | None]:
    """From a title or an article's URL: the title, and the language if the URL tells it."""
    if not page.lower().startswith(("http://", "https://")):
        return page.strip(), None
    url = urlsplit(page)
    language = re.fullmatch(r"([a-z-]+)\.(?:m\.)?wikipedia\.org", url.hostname or "")
    title = unquote(url.path.split("/", 2)[-1]).replace("_", " ")
    return title, language[1] if language else None


def listed_names(html: str) -> list[str]:
    """The first linked article of each item and table row, up to the page's afterwords."""
    names: dict[str, None] = {}
    root = parse_html(html)
    for element in () if root is None else root.iter("h2", "li", "tr"):
        if element.tag == "h2":
            if _AFTERWORDS.match("".join(element.itertext()).strip().lower()):
                break
        elif _is_content(element):
            links = element.xpath(
                ".//a[@title][not(.//img)]"
                if element.tag == "li"
                else "self::*[td]//a[@title][not(.//img)]"
            )
            titles = (it.get("title").removesuffix(_RED_LINK) for it in links if _is_content(it))
            if title := next((it for it in titles if not _NOT_NAMES.match(it)), None):
                names[re.sub(r" \([^()]*\)$", "", title)] = None
    return list(names)


def _is_content(element: Element) -> bool:
    return not any(_NOT_CONTENT.search(it.get("class", "")) for it in element.iterancestors())
