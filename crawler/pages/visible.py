"""Walk a page as a reader sees it."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

Element = Any

_UNSEEN = {"head", "script", "style", "template", "svg", "iframe", "select", "textarea", "noscript"}
_INLINE = {
    *("a", "abbr", "b", "bdi", "code", "em", "font", "i", "mark", "span", "strong"),
    *("sub", "sup", "u", "wbr"),
}
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_HIDING_CLASS = re.compile(r"(?<!\S)(sr-only|visually-?hidden|screen-reader-text)(?!\S)")


def parse_html(text: str) -> Element | None:
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    return etree.fromstring(text.replace("\0", "").encode("utf-8", "replace") or b" ", parser)


def walk(root: Element) -> Iterator[str | Element]:
    """Every element, and between them the visible text, in document order."""
    hidden_by = None
    for event, element in etree.iterwalk(root, ("start", "end")):
        if event == "start":
            yield element
            if hidden_by is None and (element.tag in _UNSEEN or is_hidden(element)):
                hidden_by = element
            text = element.text
        else:
            if hidden_by is element:
                hidden_by = None
            text = None if element is root else element.tail
        if hidden_by is None:
            yield (text or "") if element.tag in _INLINE else f" {text or ''}"


def is_hidden(element: Element) -> bool:
    return (
        element.get("hidden") is not None
        or bool(_HIDING_STYLE.search(element.get("style", "")))
        or bool(_HIDING_CLASS.search(element.get("class", "")))
    )


def text_of(element: Element) -> str:
    return " ".join("".join(part for part in walk(element) if isinstance(part, str)).split())


def html_to_text(html: str) -> str:
    if "<" not in html and "&" not in html:
        return " ".join(html.split())
    root = parse_html(f"<div>{html}</div>")
    return "" if root is None else text_of(root)
