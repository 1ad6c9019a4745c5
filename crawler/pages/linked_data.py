"""The pictures that a page describes in JSON-LD, with the schema.org vocabulary."""

from collections.abc import Iterator
from typing import Any

import orjson

from crawler.pages.variants import Variant, width_in

# Images under these properties and types are logos and portraits of those behind the page.
_CREDIT_PROPERTIES = {"logo", "publisher", "author", "creator", "brand", "copyrightHolder"}
_CREDIT_TYPES = {"Organization", "NewsMediaOrganization", "WebSite"}
_MAX_DEPTH = 12


def linked_data_pictures(script: str) -> Iterator[tuple[Variant, dict[str, str]]]:
    """Each picture's address, with the row columns that the data gives for it."""
    try:
        data = orjson.loads(script.replace("&amp;", "&"))  # Templates often escape it as HTML.
    except orjson.JSONDecodeError:
        return
    yield from _pictures_in(data, "", is_image=False, depth=0)


def _pictures_in(
    node: Any, subject: str, is_image: bool, depth: int
) -> Iterator[tuple[Variant, dict[str, str]]]:
    """`subject` is the name of the thing that holds the node, such as a product."""
    if depth > _MAX_DEPTH:
        return
    if isinstance(node, str) and is_image:
        yield Variant(node, width_in(node)), {"title": subject}
    elif isinstance(node, list):
        for child in node:
            yield from _pictures_in(child, subject, is_image, depth + 1)
    elif isinstance(node, dict) and (kind := _text(node.get("@type"))) not in _CREDIT_TYPES:
        subject = _text(node.get("name") or node.get("headline")) or subject
        if is_image or kind == "ImageObject":
            yield from _image_object(node, subject)
            return
        for key, child in node.items():
            if key not in _CREDIT_PROPERTIES:
                yield from _pictures_in(child, subject, key == "image", depth + 1)


def _image_object(node: dict[str, Any], title: str) -> Iterator[tuple[Variant, dict[str, str]]]:
    if address := _text(node.get("contentUrl") or node.get("url")):
        width = str(node.get("width", "")).removesuffix("px").strip()
        variant = Variant(address, width_in(address))
        if width.isdecimal():
            variant = Variant(address, float(width), is_measured=True)
        columns = {
            "title": title,
            "caption": _text(node.get("caption") or node.get("description")),
            "author": _text(node.get("creator") or node.get("author") or node.get("creditText")),
            "licence": _text(node.get("license")),
        }
        yield variant, columns


def _text(value: Any) -> str:
    """A property's text. It may be given as it is, as a list, or as a node with a name."""
    if isinstance(value, list):
        value = next(iter(value), "")
    if isinstance(value, dict):
        value = value.get("name") or value.get("@value") or value.get("url")
    return value.strip() if isinstance(value, str) else ""
