"""The addresses at which one picture is offered, and the best of them."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote, urlencode

from crawler.pages.visible import Element

GOOD_WIDTH = 800

_LAZY_SOURCES = (
    *("data-src", "data-lazy-src", "data-original", "data-lazy", "data-url", "data-echo"),
    *("data-original-src", "data-img-src", "data-hi-res-src", "data-src-large", "data-image"),
)
_LAZY_BACKGROUNDS = ("data-bg", "data-background", "data-background-image", "data-bg-image")
_BACKGROUND = re.compile(r"(?<![-\w])background(?:-image)?\s*:[^;]{0,500}?(?=url\()", re.IGNORECASE)
_CSS_URL = re.compile(r"""url\(\s*(?:"([^"]*)"|'([^']*)'|([^\s)]*))""", re.IGNORECASE)
_SOURCE_SETS = ("data-srcset", "data-lazy-srcset", "srcset")
# As in the HTML standard, a URL runs to white space and may hold commas.
_SOURCE_SET_ENTRY = re.compile(r"[\s,]*+(\S*[^\s,])(?:,+(?=\s|$)|\s+([^,]*)|$)")
_DESCRIPTOR = re.compile(r"([0-9]{1,6}(?:\.[0-9]+)?)([wx])")
_EXTENSION = r"\.(?:jpe?g|png|webp|avif|gif|img)\b"
_SIZE_IN_PATH = re.compile(rf"[-_]?\d{{2,4}}x\d{{2,4}}|@\dx|-scaled|(?<=/)\d+px-|{_EXTENSION}")
_WIDTH_IN_URL = re.compile(
    r"(?<![a-z0-9])(?:(?:w|width|imwidth|resize|thumbnail)[=_]|(?<=/)max/)(\d{1,4})(?![a-z0-9])"
    r"|(?<![a-z0-9])(\d{1,4})(?:x\d{1,4}|px)(?![a-z0-9])"
)
_RENDERING_PARAMETERS = {
    *("w", "h", "width", "height", "resize", "fit", "crop", "size", "quality", "q", "dpr"),
    *("auto", "format", "fm", "strip", "ssl", "zoom", "imwidth", ""),
}


class Variant(NamedTuple):
    """One address of a picture, with its width in pixels."""

    address: str
    width: float | None  # None where the page does not say.
    is_lazy: bool = False
    is_measured: bool = False  # The width is stated for the file, and not guessed from the layout.


def variants_of(image: Element) -> Iterator[Variant]:
    """The addresses in an `<img>` and the `<picture>` around it. `src` comes last."""
    picture = next(image.iterancestors("picture"), None)
    sources = [] if picture is None else list(islice(picture.iter("source"), 20))
    shown = declared_size(image, "width")
    shown = shown if shown and shown > 1 else None
    for attribute in _LAZY_SOURCES:
        if (address := image.get(attribute, "").strip()) and re.search(r"[/.]", address):
            yield Variant(address, width_in(address) or shown, is_lazy=True)
    for element in (image, *sources):
        for attribute in _SOURCE_SETS:
            for address, descriptor in parse_source_set(element.get(attribute, "")):
                size = _DESCRIPTOR.match(descriptor)
                is_measured = bool(size and size[2] == "w")
                if size and is_measured:
                    width = float(size[1])
                else:
                    density = float(size[1]) if size else 1
                    width = width_in(address) or density * (shown or GOOD_WIDTH / 2)
                yield Variant(address, width, attribute != "srcset", is_measured)
    if address := image.get("src", "").strip():
        yield Variant(address, width_in(address) or shown)


def background_of(element: Element) -> Variant | None:
    """The picture in an element's inline style, or in a lazy loader's attribute for one."""
    lazy = next(filter(None, map(element.get, _LAZY_BACKGROUNDS)), "").strip()
    style = element.get("style", "")
    declaration = _BACKGROUND.search(style)
    found = _CSS_URL.match(lazy or (style[declaration.end() :] if declaration else ""))
    if found:
        address = "".join(found.groups(""))
    elif "/" in lazy or re.search(_EXTENSION, lazy):  # The attribute may hold a colour instead.
        address = lazy
    else:
        return None
    return Variant(address, width_in(address) or declared_size(element, "width"), bool(lazy))


def parse_source_set(text: str) -> list[tuple[str, str]]:
    """The (address, descriptor) pairs of a `srcset` attribute."""
    return [
        (match[1], (match[2] or "").strip())
        for match in _SOURCE_SET_ENTRY.finditer(text[:20_000].rstrip(", \t\n\r\f"))
    ]


def best_variant(variants: list[Variant]) -> Variant:
    """The smallest variant that is large enough, or else the largest."""
    large = [variant for variant in variants if (variant.width or 0) >= GOOD_WIDTH]
    if large:
        return min(large, key=lambda variant: variant.width or 0)
    return max(variants, key=lambda variant: variant.width or 0)


def declared_size(image: Element, side: str) -> float | None:
    """The `width` or `height` in pixels, from the inline style or the attribute."""
    styled = re.search(rf"(?<![-\w]){side}\s*:\s*([0-9]+)(\.[0-9]+)?px", image.get("style", ""))
    size = styled or re.fullmatch(r"\s*([0-9]+)(\.[0-9]+)?(px)?\s*", image.get(side, ""))
    return float(size[1]) if size else None


def width_in(url: str) -> float | None:
    """The width that an image server's URL asks for, which is truer than the page's layout."""
    widths = _WIDTH_IN_URL.findall(url.lower())
    return float("".join(widths[-1])) if widths else None


def identity(url: str) -> str:
    """The same text for the sizes and formats of one picture, as far as URLs show it."""
    url = unquote(url).lower()
    if original := re.search(rf"[=/](https?://[^&]+{_EXTENSION})", url):
        url = original[1]  # A resizing proxy.
    address, _, query = url.partition("?")
    is_file = re.search(f"{_EXTENSION}$", address)
    address = _SIZE_IN_PATH.sub("", address.partition("//")[2])
    file_name = address.rpartition("/")[2]
    # Image servers put the size in a folder or a host, so a distinctive file name is enough.
    is_distinctive = len(file_name) >= 16 or re.search(r"\d{7}", file_name)
    if is_file and is_distinctive:
        return file_name
    parameters = dict(part.partition("=")[::2] for part in query.split("&"))
    if is_file and {"w", "h"} <= set(parameters) and "id" not in parameters:
        return address
    kept = [item for item in parameters.items() if item[0] not in _RENDERING_PARAMETERS]
    return f"{address}?{urlencode(kept)}" if kept else address
