"""The names on a Wikipedia list page, such as "List of sculptors"."""

import re
from urllib.parse import unquote, urlsplit

from crawler.pages.visible import Element, parse_html

_NOT_CONTENT = re.compile(
    r"\b(navbox|sidebar|toc|references|reflist|gallery|hatnote|infobox|metadata|thumb|reference)\b"
)
_CLOSING_SECTIONS = re.compile(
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
    """The first linked article of each item and table row, up to the closing sections."""
    names: dict[str, None] = {}
    root = parse_html(html)
    for element in () if root is None else root.iter("h2", "li", "tr"):
        if element.tag == "h2":
            if _CLOSING_SECTIONS.match("".join(element.itertext()).strip().lower()):
                break
        elif _is_content(element):
            links = element.xpath(
                ".//a[@title][not(.//img)]"
                if element.tag == "li"
                else "self::*[td]//a[@title][not(.//img)]"
            )
            titles = (
                link.get("title").removesuffix(_RED_LINK) for link in links if _is_content(link)
            )
            if title := next((title for title in titles if not _NOT_NAMES.match(title)), None):
                names[re.sub(r" \([^()]*\)$", "", title)] = None
    return list(names)


def _is_content(element: Element) -> bool:
    return not any(_NOT_CONTENT.search(box.get("class", "")) for box in element.iterancestors())
